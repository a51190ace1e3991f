import { existsSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { explained } from '../files/input.js'

/** The usual install says `blocks`. */
const BLOB_FOLDERS = ['blocks', 'blobs']

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory()
}

export function namesIn(folder: string): string[] {
  return explained(folder, () => readdirSync(folder))
}

/** Where each account's store belongs, as `actors/XX/DID/store.sqlite`; none if this is no data folder. */
export function accountStoresIn(folder: string): { did: string; path: string }[] {
  const actors = join(folder, 'actors')
  const shards = isFolder(actors) ? namesIn(actors).filter((name) => /^[\da-f]{2}$/.test(name)) : []
  return shards.flatMap((shard) =>
    namesIn(join(actors, shard))
      .filter((name) => name.startsWith('did:'))
      .map((did) => ({ did, path: join(actors, shard, did, 'store.sqlite') })),
  )
}

export function blobFolderIn(folder: string): string | undefined {
  return BLOB_FOLDERS.map((name) => join(folder, name)).find(isFolder)
}

/** A blob that was taken down is moved to the second. */
export function blobPaths(blobFolder: string, did: string, cid: string): string[] {
  return [join(blobFolder, did, cid), join(blobFolder, 'quarantine', did, cid)]
}
