module guestinit

go 1.19
