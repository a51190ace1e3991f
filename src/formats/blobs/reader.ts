import { readdirSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import { parseCid } from '../../atproto/cid.js'
import { refuse } from '../../base/errors.js'
import { LIMITS } from '../../base/limits.js'
import { grouped } from '../../base/wording.js'
import { digestBytes, rawCid, withSpooled } from '../../repo/blobs/content.js'
import { type BlobUse, listBlobs } from '../../repo/blobs/references.js'
import { storeBlob } from '../../repo/blobs/store.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { explained, withInput } from '../files/input.js'
import type { BlobFile, FolderOptions } from './blob-file.js'

/**
 * Stores the files of a folder that records name, whatever the files are called, and those that are
 * named by their own CID. There is a row for each file, and then for each blob that is still missing.
 */
export async function importBlobs(
  repo: RepoBase,
  folder: string,
  options: FolderOptions & { dryRun?: boolean } = {},
): Promise<BlobFile[]> {
  const files = filesIn(folder)
  const named = await listBlobs(repo)
  const uses = new Map<string, BlobUse[]>()
  for (const use of named) uses.set(rawCid(use.cid), [...(uses.get(rawCid(use.cid)) ?? []), use])

  const rows: BlobFile[] = []
  for (const [done, file] of files.entries()) {
    options.onProgress?.(done, files.length)
    const path = join(folder, file)
    for (const row of await identify(path, uses)) {
      const isBlob = row.status === 'stored' || row.status === 'held'
      if (isBlob && !options.dryRun) await storeFile(repo, path, row.cid)
      rows.push({ ...row, file })
    }
  }

  const met = new Set(rows.map(({ cid }) => cid))
  for (const { cid, held, records } of named) {
    if (!held && !met.has(cid)) rows.push({ status: 'missing', cid, file: null, records })
  }
  return rows
}

/** Hidden files and folders are passed over, and so are links to folders, which may lead in a circle. */
function filesIn(folder: string, within = ''): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) refuse(`${folder} is not a folder`)
  const here = join(folder, within)
  const entries = explained(here, () => readdirSync(here, { withFileTypes: true }))
  return entries
    .filter(({ name }) => !name.startsWith('.'))
    .flatMap((entry) => {
      const file = join(within, entry.name)
      if (entry.isDirectory()) return filesIn(folder, file)
      return statSync(join(folder, file), { throwIfNoEntry: false })?.isFile() ? [file] : []
    })
    .sort()
}

/** One row, unless records name the same bytes by several CIDs. */
async function identify(path: string, uses: Map<string, BlobUse[]>): Promise<Omit<BlobFile, 'file'>[]> {
  const { cid, size } = await withInput(path, path, (input) => digestBytes(input.chunks()))
  const rows = (uses.get(cid) ?? []).map(({ cid, held, records }): Omit<BlobFile, 'file'> => {
    return { status: held ? 'held' : 'stored', cid, records }
  })
  const claimed = basename(path).split('.')[0].toLowerCase()
  if (!parseCid(claimed)) return rows.length > 0 ? rows : [{ status: 'unused', cid, records: [] }]
  if (rawCid(claimed) === cid) {
    return rows.length > 0 ? rows : [{ status: 'stored', cid: claimed, records: [] }]
  }

  const use = uses.get(rawCid(claimed))?.[0]
  const isCut = size < (use?.size ?? 0)
  const reason = isCut
    ? `it is cut short, at ${grouped(size)} of ${grouped(use!.size!)} bytes`
    : 'its bytes do not match its CID'
  return [...rows, { status: 'damaged', cid: claimed, records: use?.records ?? [], reason }]
}

function storeFile(repo: RepoBase, path: string, cid: string): Promise<void> {
  return withInput(path, path, (input) =>
    withSpooled(input.chunks(), { name: path, limit: LIMITS.blobBytes }, (content) => {
      if (content.cid !== rawCid(cid)) refuse(`${path} changed while it was being read`)
      return storeBlob(repo, { ...content, cid })
    }),
  )
}
