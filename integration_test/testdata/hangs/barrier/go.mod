module example.com/barrier

go 1.19
