import { Backend } from './backend.js'
import { scopedName } from './checks.js'
import type { Driver } from './driver.js'
import { Kv } from './kv.js'
import type { ConnectOptions, OpenOptions } from './options.js'
import type { KvStore } from './types.js'

export type { ConnectOptions, OpenOptions }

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
  if (location === MEMORY) {
    const { MemoryDriver } = await import('./drivers/memory/driver.js')
    return new MemoryDriver(options)
  }
  if (isPostgresUrl(location)) {
    const { openPostgres } = await import('./drivers/postgres/driver.js')
    return openPostgres(location, options)
  }
  const { openSqlite } = await import('./drivers/sqlite/driver.js')
  return openSqlite(location, options)
}

/**
 * Reaches a namespace of `repobase serve` at `host:port`. Loopback is plain and anything else is
 * TLS, unless the address starts with `http://` or `https://`.
 */
export async function connectKv(address: string, options: ConnectOptions = {}): Promise<KvStore> {
  const { RemoteKv } = await import('./drivers/remote/client.js')
  return new RemoteKv(address, options)
}
