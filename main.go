// Tradewind gives a team one endpoint for LLM inference spread over many clouds and regions.
package main

import (
	"os"

	"tradewind/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
