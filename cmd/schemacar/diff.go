package main

type diffCmd struct{}
