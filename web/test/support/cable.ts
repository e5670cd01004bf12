import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A TCP link to the daemon that can be cut. The browser's own offline mode leaves open WebSockets alone. */
export class Cable {
  url = "";
  private plugged = true;
  private readonly sockets = new Set<Socket>();

  async layTo(target: string) {
    const server = createServer((near) => {
      if (!this.plugged) {
        near.resetAndDestroy();
        return;
      }
      const far = connect(Number(new URL(target).port), "127.0.0.1");
      for (const [from, to] of [
        [near, far],
        [far, near],
      ] as const) {
        this.sockets.add(from);
        from.on("error", () => to.destroy()).pipe(to);
      }
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    this.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  cut() {
    this.plugged = false;
    for (const socket of this.sockets) socket.destroy();
  }

  mend() {
    this.plugged = true;
  }
}
