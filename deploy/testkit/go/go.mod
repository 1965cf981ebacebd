module example.com/tercet.git/deploy/testkit/go

go 1.21
