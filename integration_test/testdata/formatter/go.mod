module formatter

go 1.19
