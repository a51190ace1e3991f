import { RepobaseError } from '../base/errors.js'
import { grouped } from '../base/wording.js'
import type { RepoBase } from '../repo/repo-base.js'
import { checkSameDid, type Source } from '../repo/source.js'
import { importInto, type ImportOptions } from '../repo/upstream/import.js'
import type { IntakeSummary } from '../repo/upstream/intake.js'
import { pullBlobs } from './blobs/download.js'
import type { BlobTransfer } from './blobs/transfer.js'
import { Network, type NetworkOptions } from './http.js'
import { resolveAccount } from './identity.js'
import { Remote } from './remote.js'
import { originsOf, recallServers, rememberServers, type Servers } from './servers.js'
import type { Password } from './session.js'
import { heldBy, sync } from './sync.js'

export interface PullOptions
  extends Pick<Servers, 'plc'>, NetworkOptions, Omit<ImportOptions, 'onProgress' | 'command'> {
  /** A handle or a DID; the repo's own DID unless given. */
  account?: string
  /** Talk to this server in place of the account's own PDS, from now on. False forgets it. */
  pds?: string | false
  /** Used only if the account is deactivated or taken down, and so open to its owner alone. */
  password?: Password
  /** Downloads everything, whatever the repo holds. */
  full?: boolean
  /** Downloads everything, and takes what can be proven of it if the server holds it damaged. */
  salvage?: boolean
  /** Also fetches the blobs that records name and the store lacks. A dry run fetches none. */
  blobs?: boolean
  /** Shared by pulls that run side by side. */
  network?: Network
  /** Told when the server that is asked comes from an earlier pull, and is not the account's own. */
  onRememberedServer?: (server: string, home: string) => void
  /** Sees a download before it is imported. */
  onDownload?: (download: Source) => void | Promise<void>
}

export interface PullSummary extends IntakeSummary {
  did: string
  rev: string | null
  downloaded: boolean
  blobs?: BlobTransfer
}

/** Opens a repo for some work. Through one, a pull makes no store until there is something to put in it. */
export type RepoOpener = <T>(purpose: 'read' | 'write', work: (repo: RepoBase) => Promise<T>) => Promise<T>

/**
 * Brings the repo's upstream to the account's present commit, verified against the account's key.
 * Local edits survive, and no lock is held during a download.
 */
export async function pull(target: RepoBase | RepoOpener, options: PullOptions = {}): Promise<PullSummary> {
  const open: RepoOpener = typeof target === 'function' ? target : (_, work) => work(target)
  const { replace, full, salvage = false } = options
  const { did, held, known } = await open('read', (repo) =>
    repo.read(async (view) => ({
      did: repo.did,
      held: replace || full || salvage ? undefined : await heldBy(view),
      known: await recallServers(view),
    })),
  )
  const name = options.account ?? did
  if (name === null) throw new RepobaseError('usage', 'this repo has no DID yet', { reason: 'no_account' })
  const { remote, servers } = await reach(name, known, options)
  if (!replace) checkSameDid(did, remote.account.did, name, 'other_account')

  let summary!: PullSummary
  try {
    const download = await sync(remote, held, salvage, async (download) => {
      if (download) await options.onDownload?.(download)
      summary = await open('write', (repo) => store(repo, download, remote, servers, options))
    })
    download?.close()
    if (options.blobs && !options.dryRun) {
      summary.blobs = await open('write', (repo) => pullBlobs(repo, remote))
    }
    return summary
  } finally {
    await remote.close()
  }
}

/** Also gives the servers to remember. */
async function reach(
  name: string,
  known: Servers,
  options: PullOptions,
): Promise<{ remote: Remote; servers: Servers }> {
  const { pds = known.pds, plc = known.plc } = options
  const named = originsOf({ pds: pds || undefined, plc })
  const network = options.network ?? new Network(options)
  const account = await resolveAccount(name, named, network)
  const { home } = account
  // The account's own PDS needs no remembering, and so a later pull follows the account if it moves.
  const servers = { ...named, pds: named.pds === home ? undefined : named.pds }
  const isRemembered = options.pds === undefined && servers.pds !== undefined
  if (isRemembered) options.onRememberedServer?.(servers.pds!, home)
  // A remembered server may be a mere mirror, and gets no token.
  const password = isRemembered ? undefined : options.password
  return { remote: new Remote(network, account, servers.pds ?? home, password), servers }
}

async function store(
  repo: RepoBase,
  download: Source | undefined,
  { account }: Remote,
  servers: Servers,
  options: PullOptions,
): Promise<PullSummary> {
  const { did, handle } = account
  let rev: string | null = null
  let replacedScratch: string[] = []
  const summary = await repo.change(options, async (set) => {
    // First, so that an undo of the import leaves them.
    await rememberServers(set, did, servers)
    const onProgress = (done: number): void => options.onProgress?.(`Importing: ${grouped(done)}`)
    const importing = { ...options, onProgress, command: `pull ${did}` }
    if (download) replacedScratch = await importInto(set, download, importing, { kind: 'import' })
    // So that the next pull need not read every record again.
    else if (!(await set.rememberedProof())) await set.prover()
    set.state.upstream = { ...set.head, handle }
    rev = set.head.rev
  })
  return { ...summary, replacedScratch, did, rev, downloaded: download !== undefined }
}
