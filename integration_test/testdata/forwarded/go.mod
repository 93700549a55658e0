module forwarded

go 1.19
