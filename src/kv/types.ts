import type { KeyRange } from '../base/key-order.js'

export type Metadata = Readonly<Record<string, string>>

/** What a put stores. Times are milliseconds since 1970. */
export interface Write {
  key: string
  value: Buffer
  contentType: string
  metadata: Metadata
  expiresAt: number | null
}

export interface Entry extends Write {
  /** Rises with every write in the namespace and is never reused. */
  version: number
  createdAt: number
  updatedAt: number
}

export interface Condition {
  /** Fail with `conflict` unless the key has this version. 0 means "only if absent". */
  ifVersion?: number
}

export interface PutOptions extends Condition {
  /** Milliseconds to live. 0 or none means no expiry. */
  ttl?: number
  contentType?: string
  metadata?: Metadata
}

export type PutResult = Pick<Entry, 'version' | 'createdAt' | 'expiresAt'>

export interface ScanOptions extends KeyRange {
  /** 0 or none means no limit. */
  limit?: number
}

export interface Size {
  count: number
  bytes: number
}

/** One namespace, local or on a server. An expired key is absent for every call. */
export interface KvStore {
  get(key: string): Promise<Entry | undefined>
  /** In key order, without missing keys or repeats. */
  multiGet(keys: readonly string[]): Promise<Entry[]>
  /** Replaces value, content type, metadata and TTL; keeps the creation time. */
  put(key: string, value: Uint8Array | string, options?: PutOptions): Promise<PutResult>
  /** Resolves to whether the key existed. */
  delete(key: string, options?: Condition): Promise<boolean>
  /** In the order of the keys' UTF-8 bytes. Writing during a scan is safe. */
  scan(options?: ScanOptions): AsyncIterable<Entry>
  /** The same as `scan`, a page at a time, which saves an await for each entry. */
  pages(options?: ScanOptions): AsyncIterable<Entry[]>
  close(): Promise<void>
}
