// Permille is an ad platform in one binary. Run `permille --help` for its commands.
package main

import (
	"os"

	"github.com/permille/permille/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
