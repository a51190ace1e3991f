import { type Incoming, Network, type Outgoing } from '../http.js'

/** For work on several accounts at once. Each server's rate limit is kept apart, and holds back all who ask it. */
export class SharedNetwork extends Network {
  readonly #servers = new Map<string, PacedServer>()

  override stream<T>(url: URL, init: Outgoing, read: (incoming: Incoming) => Promise<T>): Promise<T> {
    const server = this.#servers.get(url.origin) ?? this.#pacedServer(url)
    this.#servers.set(url.origin, server)
    return server.stream(url, init, read)
  }

  #pacedServer({ host }: URL): PacedServer {
    const onNotice = (message: string): void => this.options.onNotice?.(`${host}: ${message}`)
    return new PacedServer({ ...this.options, onNotice })
  }
}

/** Starts no request that the limit, as last stated, has no room for. */
class PacedServer extends Network {
  #limits = new Headers()
  #room = Infinity
  #unanswered = 0
  #pause: Promise<void> | undefined

  override async stream<T>(url: URL, init: Outgoing, read: (incoming: Incoming) => Promise<T>): Promise<T> {
    while (this.#pause || this.#room <= 0) await this.waitForReset(this.#limits)
    this.#room--
    this.#unanswered++
    try {
      return await super.stream(url, init, (incoming) => {
        this.#learn(incoming.headers)
        return read(incoming)
      })
    } finally {
      this.#unanswered--
    }
  }

  override waitForReset(headers: Headers): Promise<void> {
    return (this.#pause ??= super.waitForReset(headers).finally(() => {
      this.#pause = undefined
      this.#room = Infinity
    }))
  }

  #learn(headers: Headers): void {
    const remaining = Number(headers.get('ratelimit-remaining') ?? NaN)
    if (Number.isNaN(remaining)) return
    // The server may not have counted the other requests yet, and answers come in any order.
    const room = remaining - (this.#unanswered - 1)
    const isNewWindow = resetIn(headers) > resetIn(this.#limits) + 1
    this.#room = isNewWindow ? room : Math.min(this.#room, room)
    this.#limits = headers
  }
}

function resetIn(headers: Headers): number {
  return Number(headers.get('ratelimit-reset'))
}
