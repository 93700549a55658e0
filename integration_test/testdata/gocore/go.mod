module gocore

go 1.22
