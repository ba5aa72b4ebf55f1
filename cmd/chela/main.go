// Chela is a personal assistant. This one binary is the daemon, its command line, and the first
// process of every sandbox.
package main

import (
	"cmp"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chela-assistant/chela/channels/terminal"
	"github.com/chela-assistant/chela/container/builtin"
	"github.com/chela-assistant/chela/container/containerd"
	"github.com/chela-assistant/chela/internal/command"
)

// errReported ends the program with status 1 after the reason has been printed.
var errReported = errors.New("reported")

// release is set by .ci/release.
var release string

// version is the release, or else the tag or the commit that Go recorded at the build.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return cmp.Or(release, "devel")
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		os.Exit(exit(err))
	}
}

func run(args []string) error {
	switch {
	case len(args) > 0 && args[0] == builtin.Entry:
		return builtin.Main(args[1:])
	case len(args) > 0 && args[0] == containerd.Entry:
		return containerd.Main(args[1:])
	}
	return execute(commandLine())
}

func commandLine() *cobra.Command {
	root := &cobra.Command{
		Use:           "chela",
		Long:          "Chela is a personal assistant. With no command it sets itself up, if need be, and opens the chat.\nIt keeps its settings and data in $CHELA_HOME, by default ~/.chela.",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		RunE:          func(c *cobra.Command, _ []string) error { return chat(c.Context()) },
	}
	root.AddCommand(&cobra.Command{
		Use:                "ask [TEXT]",
		Short:              "Send one message or slash command and print the answer; piped input is added to it",
		DisableFlagParsing: true, // a message may start with a dash
		RunE: func(c *cobra.Command, args []string) error {
			text := strings.TrimPrefix(strings.Join(args, " "), "-- ")
			if text == "--help" || text == "-h" {
				return c.Help()
			}
			return ask(c.Context(), text)
		},
	}, &cobra.Command{
		Use: "serve", Short: "Run the daemon in the foreground", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return serve(c.Context()) },
	}, &cobra.Command{
		Use: "chat", Short: "Open the chat; Ctrl-C stops the work, Ctrl-D leaves", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error { return chat(c.Context()) },
	}, initCommand(), doctorCommand(), importCommand(), exportCommand(), mcpCommand(), backupCommand(), restoreCommand(), serviceCommand())

	for _, spec := range command.Table {
		c := &cobra.Command{Use: spec.Name, Short: spec.Summary, Long: strings.TrimSpace(spec.Summary + "\n\n" + spec.Usage), DisableFlagParsing: true} // other flags are the command's, as in chat
		c.Flags().Bool("json", false, "print JSON")
		c.ValidArgsFunction = completions(spec)
		c.RunE = func(c *cobra.Command, args []string) error {
			asJSON := slices.Contains(args, "--json")
			args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--json" })
			switch {
			case slices.Contains(args, "--help") || slices.Contains(args, "-h"):
				return c.Help()
			case spec.Name == "help" && !asJSON: // the shell has more commands than chat, and needs no daemon for this
				topic, _, _ := root.Find(args)
				return topic.Help()
			case spec.Name == "web" && len(args) == 0 && !asJSON:
				return openPage(c.Context())
			case spec.Name == "eval" && runsCases(args):
				return evaluate(c.Context(), args, asJSON)
			}
			return once(c.Context(), terminal.Command, spec.Line(args), asJSON)
		}
		if spec.Name == "help" {
			root.SetHelpCommand(c)
		} else {
			root.AddCommand(c)
		}
	}
	return root
}

func completions(spec command.Spec) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && (args[0] == "install" || args[0] == "import") && (prefix == "" || prefix[0] != '-') {
			return nil, cobra.ShellCompDirectiveFilterDirs
		}
		return spec.Complete(args, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}
