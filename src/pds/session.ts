import { isLoopback } from '../base/address.js'
import { RepobaseError } from '../base/errors.js'
import { type Answer, type Network, parseBody, Refusal, xrpcUrl } from './http.js'
import type { Account } from './identity.js'

/** Asked for only when a login is needed, and told the server that will get it. */
export type Password = string | ((server: string) => Promise<string>)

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
    account: Account,
    password: Password,
  ): Promise<Session> {
    const { did, home } = account
    for (const origin of [home, server]) checkPrivate(origin)
    const session = new Session(network, server)
    const secret = typeof password === 'string' ? password : await password(home)
    const init = jsonPost(JSON.stringify({ identifier: did, password: secret, allowTakendown: true }))
    try {
      session.#accept(
        await network.retrying(() => network.request(xrpcUrl(home, 'server.createSession'), init)),
      )
    } catch (error) {
      if (!(error instanceof Refusal)) throw error
      // The server's own words are left out: they could repeat what it was sent.
      const advice =
        error.xrpcName === 'AuthFactorTokenRequired'
          ? 'it wants a second factor, so use an app password'
          : 'check the password'
      throw new RepobaseError(
        'denied',
        `${new URL(home).host} refused the login of ${did} (${error.status}); ${advice}`,
      )
    }
    return session
  }

  /** Runs `call` with the header of the login: once, or again only after a refusal for an expired token. */
  async authorized<T>(call: (headers: Record<string, string>) => Promise<T>): Promise<T> {
    try {
      return await call(bearer(this.#access))
    } catch (error) {
      if (!(error instanceof Refusal && error.xrpcName === 'ExpiredToken')) throw error
    }
    const renewal = this.#network.retrying(() => this.#withRefreshToken('server.refreshSession'))
    this.#accept(
      await renewal.catch((error: Error) => {
        throw new RepobaseError('denied', `the login has expired: ${error.message}`)
      }),
    )
    return call(bearer(this.#access))
  }

  post(method: string, body: string): Promise<Answer> {
    const url = xrpcUrl(this.#server, method)
    return this.authorized((headers) => this.#network.request(url, jsonPost(body, headers)))
  }

  /** Left open, a login stays valid for months. Failing to end it does not fail the work that it did. */
  async close(): Promise<void> {
    await this.#withRefreshToken('server.deleteSession').catch((error: Error) =>
      this.#network.options.onNotice?.(`the login could not be ended: ${error.message}`),
    )
  }

  #withRefreshToken(method: string): Promise<Answer> {
    const init: RequestInit = { method: 'POST', headers: bearer(this.#refresh), redirect: 'manual' }
    return this.#network.request(xrpcUrl(this.#server, method), init)
  }

  #accept({ body }: Answer): void {
    const { accessJwt, refreshJwt } = parseBody(body)
    this.#access = String(accessJwt)
    this.#refresh = String(refreshJwt)
  }
}

function bearer(token: string): Record<string, string> {
  return { authorization: `Bearer ${token}` }
}

function jsonPost(body: string, headers: Record<string, string> = {}): RequestInit {
  // Following a redirect would hand the password to whichever host it names.
  return {
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json' },
    body,
    redirect: 'manual',
  }
}
