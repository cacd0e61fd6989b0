//go:build tally

package main

const tally = true
