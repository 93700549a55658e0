module knots

go 1.19
