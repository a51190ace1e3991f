import type { Clock } from '../base/time.js'
import type { BackendOptions } from './backend.js'
import type { AccessPolicy } from './drivers/memory/heat.js'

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

export interface ConnectOptions {
  /** `default` unless given. */
  namespace?: string
  token?: string
  /** A certificate, in PEM, to trust for the server's. */
  ca?: Buffer
}
