package main

type compatCmd struct{}
