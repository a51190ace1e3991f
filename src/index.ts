/// <reference types="node" preserve="true" />

export { type ErrorCode, RepobaseError } from './errors.js'
export { LIMITS } from './limits.js'

export { cidOf } from './atproto/cid.js'
export type { Signer } from './atproto/commit.js'
export { decodeRecord, type Json, type JsonObject } from './atproto/decode.js'
export { encodeRecord } from './atproto/encode.js'
export type { Fault, Gap } from './atproto/fault.js'
export { type Curve, generateKey, readSigningKey, type SigningKey } from './atproto/keys.js'
export { compileLexicons, type Lexicons } from './atproto/lexicons.js'

export type { AccessPolicy } from './kv/drivers/memory/heat.js'
export type { Kv } from './kv/kv.js'
export { connectKv, type ConnectOptions, openKv, type OpenOptions } from './kv/open.js'
export type { ReadTransaction, WriteTransaction } from './kv/transaction.js'
export type { Entry, KvStore, PutOptions, PutResult, ScanOptions, Write } from './kv/types.js'

export type { Conditions, RecordWrite } from './repo/batch.js'
export { deleteWhere, patchWhere, type Selection } from './repo/bulk.js'
export type { ChangeOptions, ChangeSummary } from './repo/change-set.js'
export type { Change, Counts, Difference } from './repo/change.js'
export { compact } from './repo/compact.js'
export type { Facts, LiveEntry, RepoEntry } from './repo/entry.js'
export type { Filters } from './repo/filter.js'
export { fillGaps, openGaps } from './repo/gaps.js'
export { type ImportOptions, importSource } from './repo/import.js'
export { isTombstone, type RecordId, recordKey, splitKey, TOMBSTONE } from './repo/keys.js'
export { log } from './repo/log.js'
export { merge } from './repo/merge.js'
export type { StateBase } from './repo/plain-store.js'
export {
  countRecords,
  listCollections,
  pendingEdits,
  type Query,
  queryRecords,
  queryTombstones,
} from './repo/query.js'
export { RepoBase, type RepoRecord } from './repo/repo-base.js'
export type { Head, Source } from './repo/source.js'
export { restore, undo } from './repo/undo.js'
export type { RepoView } from './repo/view.js'

export { listBlobs } from './snapshot/blobs.js'
export { diff } from './snapshot/diff.js'
export { type ExportOptions, exportSource } from './snapshot/export.js'
export { fieldChanges } from './snapshot/field-diff.js'
export { loadLexicons } from './snapshot/lexicon-folder.js'
export { openSnapshot, withSource } from './snapshot/open.js'
export type { Snapshot, SnapshotOptions } from './snapshot/snapshot.js'
export { rootOf, walkTree } from './snapshot/tree.js'
export { type Verdict, verify } from './snapshot/verify.js'
export { readWrites } from './snapshot/writes-file.js'

export type { PushPlan } from './pds/plan.js'
export { pull, type PullOptions } from './pds/pull.js'
export { push, type PushOptions } from './pds/push.js'
