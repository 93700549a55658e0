module undrained

go 1.19
