module sanitized

go 1.19
