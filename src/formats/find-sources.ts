import { join } from 'node:path'
import { refuse, RepobaseError } from '../base/errors.js'
import { compareKeys } from '../base/key-order.js'
import { counted, firstFew } from '../base/wording.js'
import { isPostgresUrl } from '../kv/open.js'
import type { NamedSource } from '../repo/many/outcomes.js'
import type { Source } from '../repo/source.js'
import { COMMIT_FILE } from './dir/names.js'
import { checkChosen, type SourceOptions, withSource } from './open.js'
import { listedAccounts } from './pds/accounts.js'
import { accountStoresIn, blobFolderIn, isFolder, namesIn } from './pds/data-folder.js'
import type { ReadOptions } from './snapshot.js'

export interface FoundSource extends NamedSource {
  /** Set for an account in a PDS's data folder. */
  readonly hosted?: { did: string; blobFolder: string | undefined }
  read<T>(work: (source: Source) => Promise<T>, options?: ReadOptions): Promise<T>
}

export interface FindOptions extends SourceOptions {
  /** Told what a folder holds besides its CARs, and what of a data folder cannot be read. */
  onNotice?: (message: string) => void
}

/** The sources at these locations. A folder of CARs, or a PDS's data folder, stands for all that are in it. */
export function findSources(locations: Iterable<string>, options: FindOptions = {}): FoundSource[] {
  return [...new Set(locations)].flatMap((location) => {
    const inside = sourcesInFolder(location, options)
    return inside.length > 0 ? inside : [sourceAt(location, options)]
  })
}

/** Whether it is a folder of CARs, or a PDS's data folder. */
export function holdsManyRepos(location: string, { from }: SourceOptions = {}): boolean {
  return sourcesInFolder(location, { from }).length > 0
}

function sourcesInFolder(folder: string, options: FindOptions): FoundSource[] {
  if (options.from === 'dir' || !isFolder(folder)) return []
  // First, as a running PDS makes an account's folder before it lists the account.
  const listed = listedAccounts(folder, options.onNotice)
  const accounts = accountStoresIn(folder)
  if (accounts.length === 0) return carsIn(folder, options)
  const blobFolder = blobFolderIn(folder)
  const stored = new Set(accounts.map(({ did }) => did))
  const lost = listed.filter((did) => !stored.has(did)).map((did) => ({ did, path: undefined }))
  const chosen = [...accounts, ...lost].filter(({ did }) => did === (options.did ?? did))
  if (chosen.length === 0) refuse(`${folder} holds nothing of ${options.did}`)
  return chosen
    .sort((a, b) => compareKeys(a.did, b.did))
    .map(({ did, path }) => ({
      ...(path ? sourceAt(path, { ...options, from: 'pds' }) : { read: () => refuseLost(folder) }),
      name: did,
      hosted: { did, blobFolder },
    }))
}

async function refuseLost(folder: string): Promise<never> {
  throw new RepobaseError(
    'damaged',
    `account.sqlite lists it, but it has no folder in ${join(folder, 'actors')}`,
  )
}

function carsIn(folder: string, options: FindOptions): FoundSource[] {
  const names = namesIn(folder).sort(compareKeys)
  const visible = names.filter((name) => !name.startsWith('.'))
  const cars = visible.filter(isCarName)
  if (cars.length === 0 || names.includes(COMMIT_FILE)) return []
  const others = visible.filter((name) => !isCarName(name))
  if (others.length > 0) {
    options.onNotice?.(
      `${folder}: passed over ${counted(others.length, 'name')} without .car: ${firstFew(others)}`,
    )
  }
  // Naming the kind saves trying each as a store.
  return cars.map((name) => sourceAt(join(folder, name), { ...options, from: options.from ?? 'car' }))
}

function isCarName(name: string): boolean {
  return /\.car$/i.test(name)
}

function sourceAt(location: string, options: SourceOptions): FoundSource {
  const isServer = isPostgresUrl(location)
  // Postgres keeps its own time.
  const clock = isServer ? undefined : options.clock
  return {
    // Its URL may hold a password.
    name: isServer ? 'the Postgres store' : location,
    read: (work, more) =>
      withSource(location, { each: true, ...options, clock, ...more }, async (source) => {
        checkChosen(source, options.did)
        return work(source)
      }),
  }
}
