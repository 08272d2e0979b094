package main

type reissueCmd struct{}
