import { readCommit } from '../atproto/commit.js'
import { listBlobs } from '../repo/blobs/references.js'
import { listCollections } from '../repo/query/collections.js'
import { isProven, type Source } from '../repo/source.js'
import { openGaps } from '../repo/upstream/gaps.js'

export interface Info {
  did: string | null
  rev: string | null
  records: number
  tombstones: number
  collections: number
  /** Of the records' DAG-CBOR. */
  bytes: number
  gaps: number
  /** `store`, or the name of a format. */
  kind: string
  /** The CID of the last signed commit, and then its fields. */
  commit: string | null
  data: string | null
  prev: string | null
  version: number | null
  /** Whether the records, with pending edits taken back, give that commit's root. */
  proven: boolean
  /** Of the blobs that records name. Null outside a store. */
  blobsHeld: number | null
  blobsMissing: number | null
}

/** Whose records a source has, how many, and the commit that they rest on. */
export async function infoOf(source: Source): Promise<Info> {
  const { did, rev, commit: block } = source.head
  const { cid = null, data = null, prev = null, version = null } = (block && readCommit(block)) ?? {}
  const collections = await listCollections(source)
  const sum = (field: 'records' | 'tombstones' | 'bytes'): number =>
    collections.reduce((total, stats) => total + stats[field], 0)
  const blobs = source.blobs && (await listBlobs(source))
  return {
    did,
    rev,
    records: sum('records'),
    tombstones: sum('tombstones'),
    collections: collections.length,
    bytes: sum('bytes'),
    gaps: (await openGaps(source)).length,
    kind: source.kind,
    commit: cid,
    data,
    prev,
    version,
    proven: await isProven(source),
    blobsHeld: blobs?.filter(({ held }) => held).length ?? null,
    blobsMissing: blobs?.filter(({ held }) => !held).length ?? null,
  }
}
