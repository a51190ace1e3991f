/** Something wrong with a repo. `place` is a record's key, a CID or a byte offset. */
export interface Fault {
  kind:
    | 'file'
    | 'hash'
    | 'missing'
    | 'tree'
    | 'path'
    | 'record'
    | 'schema'
    | 'commit'
    | 'signature'
    | 'store'
    | 'operation'
    | 'blob'
  place: string
  message: string
}

/** What damage has hidden: one record, or a whole subtree and so the keys between two others. */
export type Gap = LostRecord | LostRange

export interface LostRecord {
  key: string
  cid: string
}

export interface LostRange {
  /** Both ends are exclusive, and null where the range is open. */
  after: string | null
  before: string | null
  /** The subtree's root and its layer, by which a backup can prove to hold the same records. */
  cid: string
  layer: number | null
}

export function describeGap(gap: Gap): string {
  if ('key' in gap) return gap.key
  if (gap.after === null) return gap.before === null ? 'all keys' : `keys before ${gap.before}`
  return gap.before === null ? `keys after ${gap.after}` : `keys between ${gap.after} and ${gap.before}`
}
