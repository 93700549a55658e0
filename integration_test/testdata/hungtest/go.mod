module hungtest

go 1.19
