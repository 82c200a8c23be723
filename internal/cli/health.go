package cli

import (
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
)

// newHealthCommand is for containers' health checks, since the image has no shell and no curl.
func newHealthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health URL",
		Short: "Exit with 0 if URL answers 200, as a container's check",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, withScheme(args[0]), nil)
			if err != nil {
				return err
			}
			response, err := (&http.Client{Timeout: 3 * time.Second}).Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answered %s", args[0], response.Status)
			}
			return nil
		},
	}
}
