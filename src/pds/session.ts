import { isLoopback } from '../address.js'
import { RepobaseError } from '../errors.js'
import type { Account } from './account.js'
import { type Answer, type Network, parseBody, Refusal, xrpcUrl } from './http.js'

export function checkPrivate(server: string): void {
  const { protocol, hostname } = new URL(server)
  if (protocol === 'https:' || isLoopback(hostname)) return
  throw new RepobaseError('usage', `${server} is not HTTPS, so no password or token is sent to it`)
}

/** A login. The password goes to the account's own PDS, even when the calls go through another server. */
export class Session {
  readonly #network: Network
  readonly #server: string
  #access = ''
  #refresh = ''

  private constructor(network: Network, server: string) {
    this.#network = network
    this.#server = server
  }

  static async open(
    network: Network,
    server: string,
    { did, home }: Account,
    password: string,
  ): Promise<Session> {
    for (const origin of [home, server]) checkPrivate(origin)
    const session = new Session(network, server)
    const body = JSON.stringify({ identifier: did, password })
    try {
      session.#accept(await network.retrying(() => session.#post(home, 'server.createSession', body)))
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      // The server's own words are left out: they could repeat what it was sent.
      const advice =
        error.reason === 'AuthFactorTokenRequired'
          ? 'it wants a second factor, so use an app password'
          : 'check the password'
      throw new RepobaseError(
        'denied',
        `${new URL(home).host} refused the login of ${did} (${error.status}); ${advice}`,
      )
    }
    return session
  }

  /** Sent once, or again only after the server has refused it for an expired token. */
  async call(method: string, body: string): Promise<Answer> {
    try {
      return await this.#post(this.#server, method, body, this.#access)
    } catch (error) {
      if (!(error instanceof Refusal && error.reason === 'ExpiredToken')) throw error
    }
    const refresh = (): Promise<Answer> =>
      this.#post(this.#server, 'server.refreshSession', undefined, this.#refresh)
    this.#accept(
      await this.#network.retrying(refresh).catch((error: Error) => {
        throw new RepobaseError('denied', `the login has expired: ${error.message}`)
      }),
    )
    return this.#post(this.#server, method, body, this.#access)
  }

  #accept({ body }: Answer): void {
    const { accessJwt, refreshJwt } = parseBody(body)
    this.#access = String(accessJwt)
    this.#refresh = String(refreshJwt)
  }

  #post(server: string, method: string, body: string | undefined, token?: string): Promise<Answer> {
    const headers = {
      ...(body && { 'content-type': 'application/json' }),
      ...(token && { authorization: `Bearer ${token}` }),
    }
    // Following a redirect would hand the password to whichever host it names.
    return this.#network.request(xrpcUrl(server, method), {
      method: 'POST',
      headers,
      body,
      redirect: 'manual',
    })
  }
}
