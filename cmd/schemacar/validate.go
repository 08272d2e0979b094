package main

type validateCmd struct{}
