module tercet/tercettest

go 1.21
