module hoard

go 1.19
