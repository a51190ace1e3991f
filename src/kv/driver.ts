import type { Span } from '../base/key-order.js'
import type { Entry, Size, Write } from './types.js'

/** The metadata name that the SQL drivers keep an index of. A repo marks its pending edits with it. */
export const INDEXED_MARK = 'base'

/** The entries between two keys, or some of them. */
export interface EntrySpan extends Span {
  /** Only entries of this content type. */
  contentType?: string
  /** A hint, which a driver may ignore: entries whose value lacks these bytes are of no interest. */
  containing?: Buffer
  /** Another hint: nor are entries whose metadata lacks this name. `INDEXED_MARK` costs no scan. */
  marked?: string
}

export interface PageRequest extends EntrySpan {
  reverse: boolean
  limit: number
}

/** The live entries of one namespace. Arguments arrive checked. */
export interface NamespaceReader {
  /** `keys` are distinct and in order, and so is the result. One past `maxBytes` is refused unread. */
  get(keys: readonly string[], maxBytes?: number): Promise<Entry[]>
  /** May stop short of the limit when values are large, but is empty only when nothing is left. */
  page(request: PageRequest): Promise<Entry[]>
  measure(span: EntrySpan): Promise<Size>
}

/** Sees one state of the namespace, and judges expiry by one moment. */
export interface ConsistentReader extends NamespaceReader {
  readonly now: number
  /** The namespace's counter, with this transaction's writes. */
  version(): Promise<number>
  /** Faults in the storage itself. */
  check?(): Promise<string[]>
}

export interface NamespaceWriter extends ConsistentReader {
  /** Keys are distinct. They get consecutive versions, of which the first is returned. */
  put(writes: readonly Write[]): Promise<number>
  /** This and `clear` raise the counter by one. */
  remove(keys: readonly string[]): Promise<void>
  clear(): Promise<void>
}

export interface Driver {
  /** Milliseconds between sweeps, unless the caller chooses. */
  readonly sweepInterval: number
  /** Equal for drivers that have the same store open. */
  readonly store: unknown
  /** Whether a writer holds up only its own namespace, and no sweep. */
  readonly locksByNamespace?: boolean
  reader(namespace: string): NamespaceReader
  read<T>(namespace: string, work: (reader: ConsistentReader) => Promise<T>): Promise<T>
  /** All or nothing, and durable when it resolves. */
  write<T>(namespace: string, work: (writer: NamespaceWriter) => Promise<T>): Promise<T>
  /** In order. May include namespaces that hold nothing now. */
  namespaces(): Promise<string[]>
  /** Removes up to `limit` expired entries and returns the namespace of each. */
  sweep(limit: number): Promise<string[]>
  close(): Promise<void>
  /** Gives free space back, leaving no trace of what it held. */
  shrink?(): Promise<void>
  /** Whether live keys may be dropped to make room. */
  evicts?(namespace: string): boolean
}

export type EvictionListener = (namespace: string, cause: 'ttl' | 'capacity') => void
