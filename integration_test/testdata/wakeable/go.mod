module wakeable

go 1.19
