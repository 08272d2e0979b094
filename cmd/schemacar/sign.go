package main

type signCmd struct{}
