import { RepobaseError } from '../errors.js'
import type { Counts } from '../repo/change.js'
import { type ImportOptions, importSource } from '../repo/import.js'
import type { RepoBase } from '../repo/repo-base.js'
import { checkSameDid } from '../repo/source.js'
import type { Snapshot } from '../snapshot/snapshot.js'
import { recallServers, rememberServers, resolveAccount, serverOrigin, type Servers } from './account.js'
import { downloadRepo, latestCommit } from './download.js'
import { Network, type NetworkOptions } from './http.js'

export interface PullOptions extends Servers, NetworkOptions, Omit<ImportOptions, 'onProgress' | 'command'> {
  /** A handle or a DID; the repo's own DID unless given. */
  account?: string
  /** Takes what can be proven from a repo that the server holds damaged. */
  salvage?: boolean
}

export interface Fetched {
  did: string
  rev: string | null
  servers: Servers
  /** Undefined if the repo already has the server's rev. */
  source: Snapshot | undefined
}

/** The first half of a pull. It only reads the repo, and holds no lock while it downloads. */
export async function fetchUpstream(repo: RepoBase, options: PullOptions): Promise<Fetched> {
  const [head, known] = await repo.read(async (view) => [view.head, await recallServers(view)] as const)
  const name = options.account ?? repo.did
  if (name === null) {
    throw new RepobaseError(
      'usage',
      'this repo has no DID yet; name the account, like "pull alice.example.com"',
    )
  }
  const { pds = known.pds, plc = known.plc } = options
  const servers = { pds: pds && serverOrigin(pds), plc: plc && serverOrigin(plc) }

  const network = new Network(options)
  const account = await resolveAccount(name, servers, network)
  const { did } = account
  const server = servers.pds ?? account.home
  if (!options.replace) {
    checkSameDid(repo.did, did, name, '; --replace resets the repo to it, and -n NAME keeps both')
    if (head.synced && !options.salvage && (await latestCommit(network, server, did)).rev === head.rev) {
      return { did, rev: head.rev, servers, source: undefined }
    }
  }
  const source = await downloadRepo(network, server, account, options.salvage)
  return { did, rev: source.head.rev, servers, source }
}

export interface PullSummary extends Counts, Pick<Fetched, 'did' | 'rev'> {
  downloaded: boolean
}

/** Downloads an account's repo, verifies it against the account's key, and imports it. Local edits survive. */
export async function pull(repo: RepoBase, options: PullOptions = {}): Promise<PullSummary> {
  const { did, rev, servers, source } = await fetchUpstream(repo, options)
  const {
    created = 0,
    updated = 0,
    deleted = 0,
  } = source
    ? await importSource(repo, source, { ...options, onProgress: undefined, command: `pull ${did}` })
    : {}
  if (!options.dryRun) await rememberServers(repo, servers)
  return { created, updated, deleted, did, rev, downloaded: source !== undefined }
}
