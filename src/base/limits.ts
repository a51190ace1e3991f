import { RepobaseError } from './errors.js'
import { grouped } from './wording.js'

const KiB = 1024
const MiB = 1024 * KiB

/** Every size past which input is refused. docs/formats.md explains them to users. */
export const LIMITS = {
  keyBytes: KiB,
  valueBytes: 16 * MiB,
  metadataBytes: 16 * KiB,
  nameBytes: 255,
  /** What a PDS accepts, and so what checked writes accept. */
  recordBytes: 1_000_000,
  /** Half a value, so that history can hold a replaced record along with its neighbours. */
  blockBytes: 8 * MiB,
  /** The JSON text of one record, which is longer than its block. */
  recordJsonBytes: 32 * MiB,
  /** A key, a DID document, a lexicon, a certificate or a configuration. */
  smallFileBytes: MiB,
  frameBytes: 5 * MiB,
  nesting: 128,
  mstDepth: 64,
  mstWidth: 4096,
  /** A file that is read whole, as a CAR need not be. */
  fileBytes: 2047 * MiB,
  /** A CAR from a pipe or a server, which could otherwise fill the disk. */
  streamBytes: 16 * 1024 * MiB,
  blobBytes: 2048 * MiB,
  /** A download for a legacy reference, which states no size. */
  unsizedBlobBytes: 100 * MiB,
  /** One JSON value becomes one string, and V8's longest is just under 512 MiB. */
  jsonBytes: 500 * MiB,
} as const

/** How much a page of entries holds. It ends at whichever comes first. */
export const PAGE = { entries: 500, bytes: 4 * MiB } as const

export function checkSize(what: string, bytes: number, limit: number): void {
  if (bytes > limit) {
    throw new RepobaseError('limit', `${what} is larger than the limit of ${grouped(limit)} bytes`)
  }
}
