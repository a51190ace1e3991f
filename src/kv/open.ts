import type { Clock } from '../base/time.js'
import { Backend, type BackendOptions } from './backend.js'
import { scopedName } from './checks.js'
import type { Driver } from './driver.js'
import type { AccessPolicy } from './drivers/memory/heat.js'
import { Kv } from './kv.js'
import type { KvStore } from './types.js'

export interface OpenOptions extends BackendOptions {
  /** `default` unless given. */
  namespace?: string
  tenant?: string
  /** Whether to make a store that does not exist. True unless `readOnly`. */
  create?: boolean
  /**
   * SQLite only. If this call makes the store, it stays without a write-ahead log until it is closed,
   * which halves the disk work of a first import. Meanwhile readers and the writer wait for each other.
   */
  firstLoad?: boolean
  /** For tests. Postgres otherwise goes by the database's clock. */
  clock?: Clock
  /** Postgres only. */
  maxConnections?: number
  /** Memory only: the namespaces that are caches, by name. */
  access?: ReadonlyMap<string, AccessPolicy>
}

export const MEMORY = ':memory:'

export function isPostgresUrl(location: string): boolean {
  return /^postgres(ql)?:\/\//i.test(location)
}

/** Opens a SQLite file, a `postgres://` URL or `:memory:`. */
export async function openKv(location: string, options: OpenOptions = {}): Promise<Kv> {
  const { namespace = 'default', tenant, readOnly = false, create = !readOnly } = options
  scopedName(namespace, tenant)
  const driver = await openDriver(location, { ...options, readOnly, create })
  return new Kv(new Backend(driver, options), namespace, tenant)
}

async function openDriver(location: string, options: OpenOptions): Promise<Driver> {
  if (location === MEMORY) return new (await import('./drivers/memory/driver.js')).MemoryDriver(options)
  if (isPostgresUrl(location)) {
    return (await import('./drivers/postgres/driver.js')).openPostgres(location, options)
  }
  return (await import('./drivers/sqlite/driver.js')).openSqlite(location, options)
}

export interface ConnectOptions {
  /** `default` unless given. */
  namespace?: string
  token?: string
  /** A certificate, in PEM, to trust for the server's. */
  ca?: Buffer
}

/**
 * Reaches a namespace of `repobase serve` at `host:port`. Loopback is plain and anything else is
 * TLS, unless the address starts with `http://` or `https://`.
 */
export async function connectKv(address: string, options: ConnectOptions = {}): Promise<KvStore> {
  return new (await import('./drivers/remote/client.js')).RemoteKv(address, options)
}
