package main

type verifyCmd struct{}
