package mcpwire

// Notify sends a notification of the client's own, such as that its roots have
// changed. The modern era has none.
func (c *Client) Notify(method string, params Object) {
	if !c.info.Revision.Modern() {
		c.tell(&Message{Method: method, Params: params})
	}
}
