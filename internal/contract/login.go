package contract

// The routes for logging in to a server with OAuth.
var (
	LogIn      = route[None, LoginPage]("logIn", "POST /api/servers/{name}/login", 200, "Begin a login to a server, or join the one under way")
	AwaitLogin = route[None, None]("awaitLogin", "GET /api/servers/{name}/login", 204, "Wait for the latest login to end; one that failed gives its fault")
	LogOut     = route[None, None]("logOut", "DELETE /api/servers/{name}/login", 204, "Forget a server's tokens")
)

// A LoginPage is where a person logs in to a server. It sends their browser back to
// the daemon, at /oauth/callback.
type LoginPage struct {
	URL string `json:"url"`
}
