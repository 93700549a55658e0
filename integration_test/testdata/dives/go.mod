module dives

go 1.19
