import { plainAccount } from '../../formats/account-list/reader.js'
import type { Kv } from '../../kv/kv.js'
import { attempt, forEachRepo, type Outcome, type Watching } from '../../repo/many/outcomes.js'
import { listRepos, repoOfDid } from '../../repo/many/store-repos.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { resolveAccount } from '../identity.js'
import { pull, type PullOptions, type PullSummary } from '../pull.js'
import { originsOf } from '../servers.js'
import { SharedNetwork } from './shared-network.js'

/** There is no `password`: it would be sent to the server of every inactive account. */
export type PullEachOptions = Omit<PullOptions, 'account' | 'password' | 'replace' | 'basis' | 'network'> &
  Watching<PullSummary>

type Pulled = Outcome<PullSummary>

const AT_ONCE = 4

/** Pulls each account into the namespace that is named by its DID. One that is named twice is pulled once. */
export async function pullEach(
  kv: Kv,
  accounts: Iterable<string>,
  options: PullEachOptions = {},
): Promise<Pulled[]> {
  const servers = originsOf({ pds: options.pds || undefined, plc: options.plc })
  const network = new SharedNetwork(options)
  const begun = new Set<string>()
  let owners: Promise<Map<string, string>> | undefined

  async function didOf(name: string): Promise<string> {
    if (name.startsWith('did:')) return name
    const formerly = (await (owners ??= ownersOfHandles(kv))).get(name)
    const { did } = await resolveAccount(name, servers, network)
    if (formerly && formerly !== did) {
      options.onNotice?.(`${name} is now the handle of ${did}; the repo of ${formerly}, which had it, stays`)
    }
    return did
  }

  return fewAtATime([...new Set([...accounts].map(plainAccount))], options, async (name) => {
    const resolved = await attempt({ name, did: null }, () => didOf(name))
    if (resolved.error) return resolved
    const did = resolved.result
    if (begun.has(did)) return undefined
    begun.add(did)
    return attempt({ name, did }, () => pullOne(repoOfDid(kv, did), did, network, options))
  })
}

/** Pulls every repo of the store that has a DID, each into its own namespace and from the servers that it remembers. */
export async function pullAll(kv: Kv, options: PullEachOptions = {}): Promise<Pulled[]> {
  originsOf({ pds: options.pds || undefined, plc: options.plc })
  const network = new SharedNetwork(options)
  return fewAtATime(await listRepos(kv), options, async ({ name, repo }) => {
    const owner = await attempt({ name, did: null }, () => repo.read(async ({ head }) => head.did))
    if (owner.error) return owner
    const did = owner.result
    if (did !== null) return attempt({ name, did }, () => pullOne(repo, did, network, options))
    options.onNotice?.(`passed over the namespace ${name}, whose repo has no DID`)
    return undefined
  })
}

function pullOne(
  repo: RepoBase,
  did: string,
  network: SharedNetwork,
  options: PullEachOptions,
): Promise<PullSummary> {
  return pull(repo, { ...options, account: did, network, password: undefined })
}

/** The DID that had each handle when it was last pulled. */
async function ownersOfHandles(kv: Kv): Promise<Map<string, string>> {
  const owners = new Map<string, string>()
  await forEachRepo(await listRepos(kv), async ({ head: { handle, did } }) => {
    if (handle && did) owners.set(handle, did)
  })
  return owners
}

/** The outcomes are in the order of the items. */
async function fewAtATime<Item>(
  items: readonly Item[],
  { onOutcome }: PullEachOptions,
  work: (item: Item) => Promise<Pulled | undefined>,
): Promise<Pulled[]> {
  const outcomes: (Pulled | undefined)[] = []
  const queue = items.entries()
  async function takeTurns(): Promise<void> {
    for (const [index, item] of queue) {
      const outcome = await work(item)
      outcomes[index] = outcome
      if (outcome) onOutcome?.(outcome)
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, takeTurns))
  return outcomes.filter((outcome) => outcome !== undefined)
}
