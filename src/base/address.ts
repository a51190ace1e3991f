import { RepobaseError } from './errors.js'

export interface Address {
  /** An IPv6 address is in brackets. */
  host: string
  port: number
}

/** `host:port`. Without a host it is loopback. */
export function parseAddress(text: string): Address {
  const [, host, port] = /^(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})$/i.exec(text) ?? []
  if (port && +port <= 65535) return { host: host || '127.0.0.1', port: +port }
  // A database URL, given by mistake, may hold a password.
  const given = /[@?]/.test(text) ? 'a URL' : `"${text}"`
  throw new RepobaseError('usage', `${given} is not an address; write HOST:PORT, like 127.0.0.1:7777`)
}

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/i.test(host)
}
