import { RepobaseError } from '../../base/errors.js'
import { countChanges, type Counts } from '../../repo/change.js'
import { type PendingEdit, pendingEdits } from '../../repo/query/query.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { saveBlobs } from '../blobs/save.js'
import type { BlobTransfer } from '../blobs/transfer.js'
import { pushMissingBlobs } from '../blobs/upload.js'
import { Network, type NetworkOptions } from '../http.js'
import { resolveAccount } from '../identity.js'
import { Remote } from '../remote.js'
import { originsOf, recallServers, type Servers } from '../servers.js'
import { checkPrivate, type Password } from '../session.js'
import { heldBy, sync } from '../sync.js'
import type { PlanOptions, PushPlan } from './plan.js'
import { Sender } from './sender.js'
import { checkPlan, settleFound, storePull, type Survey, survey } from './survey.js'

export interface PushOptions extends Servers, NetworkOptions, PlanOptions {
  password: Password
  /** Sees the plan before anything is sent or refused. */
  onPlan?: (plan: PushPlan, server: string) => void
  /** Called if the plan can go ahead. Throwing stops the push. */
  confirm?: (plan: PushPlan, server: string) => Promise<void>
  /** Afterwards, uploads the blobs that the server lists as missing. Even a dry run logs in to ask. */
  blobs?: boolean
  dryRun?: boolean
}

export interface PushSummary extends Counts {
  /** Records with a TTL, which stay local. */
  scratch: number
  blobs?: BlobTransfer
}

/**
 * Sends the local edits to the account's PDS. It resolves only when the server has them all. Each
 * acknowledged batch is recorded at once, so after any interruption another push does the rest.
 */
export async function push(repo: RepoBase, options: PushOptions): Promise<PushSummary> {
  const all: PendingEdit[] = []
  const known = await repo.read(async (view) => {
    for await (const page of pendingEdits(view)) all.push(...page)
    return recallServers(view)
  })
  if (repo.did === null) {
    throw new RepobaseError('usage', 'this repo has no DID', { reason: 'no_account' })
  }
  const edits = all.filter(({ entry }) => entry.expiresAt === null)
  const scratch = all.length - edits.length
  const nothing = countChanges([])
  if (edits.length === 0 && !options.blobs) return { ...nothing, scratch }

  const network = new Network(options)
  const { pds, plc } = originsOf({ pds: options.pds, plc: options.plc ?? known.plc })
  const account = await resolveAccount(repo.did, { plc }, network)
  // A server that was named for a pull may be a mere mirror, and gets no token.
  const server = pds ?? account.home
  for (const origin of [account.home, server]) checkPrivate(origin)

  const remote = new Remote(network, account, server, options.password)
  try {
    const counts = edits.length > 0 ? await pushTo(remote, repo, edits, options) : nothing
    if (!options.blobs) return { ...counts, scratch }
    return { ...counts, scratch, blobs: await pushMissingBlobs(repo, remote, options.dryRun) }
  } finally {
    await remote.close()
  }
}

export async function pushTo(
  remote: Remote,
  repo: RepoBase,
  edits: PendingEdit[],
  options: PushOptions,
): Promise<Counts> {
  const found = await begin(repo, remote, edits, options)
  const { created, updated, deleted, writes } = found.plan
  if (!options.dryRun && writes.length > 0) {
    await send(repo, remote, new Sender(repo, remote, found, options))
    await pullAfterwards(repo, remote)
  }
  return { created, updated, deleted }
}

/** The pull that a push begins with. It is stored only once the plan may go ahead. */
async function begin(
  repo: RepoBase,
  remote: Remote,
  edits: PendingEdit[],
  options: PushOptions,
): Promise<Survey> {
  const found = await survey(repo, remote, edits, options)
  const { plan, download } = found
  try {
    options.onPlan?.(plan, remote.server)
    checkPlan(plan)
    if (options.dryRun) return found
    if (plan.writes.length > 0) {
      await options.confirm?.(plan, remote.server)
      await remote.logIn()
      await saveBlobs(repo, remote, plan.savedBlobs)
    }
    await storePull(repo, remote, download)
    await settleFound(repo, remote, found)
    return found
  } finally {
    download?.close()
  }
}

/** The log tells what went through, also of a push that failed halfway. */
async function send(repo: RepoBase, { server }: Remote, sender: Sender): Promise<void> {
  try {
    await sender.send()
  } finally {
    await repo.change({}, async (set) =>
      set.logAs({ kind: 'push', command: `push to ${server}`, ...sender.sent }),
    )
  }
}

/** Fetches the server's new commit. The push is done whether or not this works. */
async function pullAfterwards(repo: RepoBase, remote: Remote): Promise<void> {
  try {
    const download = await sync(remote, await repo.read(heldBy), false, (news) =>
      storePull(repo, remote, news),
    )
    download?.close()
  } catch (error) {
    if (!(error instanceof RepobaseError)) throw error
    remote.network.options.onNotice?.(
      `The push is done, but the new commit waits for the next pull: ${error.message}`,
    )
  }
}
