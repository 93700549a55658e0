module throng

go 1.19
