// Stdio is mcptest's server as a program. It counts its starts in a file, and takes the number of further tools.
package main

import (
	"context"
	"log"
	"os"
	"strconv"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/chela-assistant/chela/internal/testkit/mcptest"
)

func main() {
	more, _ := strconv.Atoi(os.Args[len(os.Args)-1])
	starts, _ := os.ReadFile("starts")
	if err := os.WriteFile("starts", append(starts, '.'), 0o644); err != nil {
		log.Fatal(err)
	}
	log.Print("the test server is up")
	log.Print(mcptest.New(more).Run(context.Background(), &sdk.StdioTransport{}))
}
