module guided

go 1.21
