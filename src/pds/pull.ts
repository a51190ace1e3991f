import { cidOf } from '../atproto/cid.js'
import { RepobaseError } from '../base/errors.js'
import type { Counts } from '../repo/change.js'
import { type ImportOptions, importSource } from '../repo/upstream/import.js'
import type { RepoBase } from '../repo/repo-base.js'
import { checkSameDid } from '../repo/source.js'
import type { Snapshot } from '../formats/snapshot.js'
import { Network, type NetworkOptions } from './http.js'
import { resolveAccount } from './identity.js'
import { Remote } from './remote.js'
import { originsOf, recallServers, rememberServers, type Servers } from './servers.js'
import type { Password } from './session.js'

export interface PullOptions
  extends Pick<Servers, 'plc'>, NetworkOptions, Omit<ImportOptions, 'onProgress' | 'command'> {
  /** A handle or a DID; the repo's own DID unless given. */
  account?: string
  /** Talk to this server in place of the account's own PDS, from now on. False forgets it. */
  pds?: string | false
  /** Used only if the account is deactivated or taken down, and so open to its owner alone. */
  password?: Password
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
    throw new RepobaseError('usage', 'this repo has no DID yet', { reason: 'no_account' })
  }
  const { pds = known.pds, plc = known.plc } = options
  const named = originsOf({ pds: pds || undefined, plc })

  const network = new Network(options)
  const account = await resolveAccount(name, named, network)
  const { did, home } = account
  // The account's own PDS needs no remembering, and so a later pull follows the account if it moves.
  const servers = { ...named, pds: named.pds === home ? undefined : named.pds }
  const isRemembered = options.pds === undefined && servers.pds !== undefined
  if (isRemembered) {
    options.onNotice?.(
      `Asking ${servers.pds}, remembered from an earlier pull. The account's own PDS is ${home}; --no-pds goes back to it.`,
    )
  }

  // A remembered server may be a mere mirror, and gets no token.
  const remote = new Remote(
    network,
    account,
    servers.pds ?? home,
    isRemembered ? undefined : options.password,
  )
  try {
    if (!options.replace) {
      checkSameDid(repo.did, did, name, 'other_account')
      const held = head.synced && head.commit && !options.salvage && cidOf(head.commit)
      if (held && held === (await remote.latestCommit())?.cid) {
        return { did, rev: head.rev, servers, source: undefined }
      }
    }
    const source = await remote.download(options.salvage)
    return { did, rev: source.head.rev, servers, source }
  } finally {
    await remote.close()
  }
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
