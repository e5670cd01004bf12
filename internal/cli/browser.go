package cli

import (
	"os"
	"os/exec"
	"runtime"

	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/config"
	"waybill/internal/contract"
)

// openApp is what waybill does with no command.
func (a *app) openApp(cmd *cobra.Command, _ []string) error {
	c, err := a.connectForTurn(cmd.Context(), "")
	if err != nil {
		return err
	}
	link, err := client.Do(cmd.Context(), c, contract.CreateLogin, none{})
	if err != nil {
		return err
	}
	a.err.Println("Waybill is running. This link signs one browser in, within ten minutes:")
	a.offerLink(link.URL)
	return nil
}

// offerLink prints an http or https link, and opens it if a person is at a desktop.
func (a *app) offerLink(url string) {
	a.out.Println(url)
	opener := []string{"xdg-open"}
	switch {
	case !a.out.Terminal || os.Getenv("SSH_CONNECTION") != "":
		return
	case runtime.GOOS == "darwin":
		opener = []string{"open"}
	case runtime.GOOS == "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	case os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "":
		return
	}
	browser := exec.Command(opener[0], append(opener[1:], url)...)
	browser.Env = config.WithoutSecrets(os.Environ())
	_ = browser.Start() // The link is on screen either way.
}
