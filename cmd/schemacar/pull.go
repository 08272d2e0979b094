package main

type pullCmd struct{}
