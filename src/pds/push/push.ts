import { isObject } from '../../atproto/value/encode.js'
import { describeGap } from '../../atproto/fault.js'
import { RepobaseError } from '../../base/errors.js'
import type { Counts } from '../../repo/change.js'
import { type PendingEdit, pendingEdits } from '../../repo/query/query.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { counted, firstFew, grouped } from '../../base/wording.js'
import { Batcher, bodyOf, type Group, type WriteBatch } from './batches.js'
import { LostAnswer, Network, type NetworkOptions, parseBody, Refusal } from '../http.js'
import { resolveAccount } from '../identity.js'
import { planPush, type PushPlan } from './plan.js'
import { CIRCLE_ADVICE } from './refusals.js'
import { type CommitRef, commitRefIn, Remote } from '../remote.js'
import { originsOf, recallServers, type Servers } from '../servers.js'
import { checkPrivate, type Password, type Session } from '../session.js'
import { settle } from '../../repo/upstream/settle.js'

export interface PushOptions extends Servers, NetworkOptions {
  password: Password
  /** Sees the plan before anything is sent or refused. */
  onPlan?: (plan: PushPlan, server: string) => void
  /** Called if the plan can go ahead. Throwing stops the push. */
  confirm?: (plan: PushPlan, server: string) => Promise<void>
  /** False sends records that break the built-in schemas, and tells the PDS not to apply its own. */
  validate?: boolean
  dryRun?: boolean
}

export interface PushSummary extends Counts {
  /** Records with a TTL, which stay local. */
  scratch: number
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
  if (edits.length === 0) return { created: 0, updated: 0, deleted: 0, scratch }

  const network = new Network(options)
  const { pds, plc } = originsOf({ pds: options.pds, plc: options.plc ?? known.plc })
  const account = await resolveAccount(repo.did, { plc }, network)
  // A server that was named for a pull may be a mere mirror, and gets no token.
  const server = pds ?? account.home
  for (const origin of [account.home, server]) checkPrivate(origin)

  const remote = new Remote(network, account, server, options.password)
  try {
    const sender = new Sender(repo, remote, options.validate)
    const plan = await sender.survey(edits)
    options.onPlan?.(plan, server)
    checkPlan(plan)
    if (!options.dryRun) {
      const hasWrites = plan.writes.length > 0
      if (hasWrites) await options.confirm?.(plan, server)
      await sender.send(plan, hasWrites ? await remote.logIn() : undefined)
    }
    return { created: plan.created, updated: plan.updated, deleted: plan.deleted, scratch }
  } finally {
    await remote.close()
  }
}

function checkPlan({ conflicts, refused }: PushPlan): void {
  if (conflicts.length > 0) {
    throw new RepobaseError(
      'conflict',
      `${counted(conflicts.length, 'record')} changed on the server too: ${firstFew(conflicts)}`,
      { reason: 'changed_on_server', keys: conflicts },
    )
  }
  if (refused.length > 0) {
    const reasons = refused.map(({ key, reason }) => `${key} (${reason})`)
    throw new RepobaseError('invalid_record', `the PDS would refuse ${firstFew(reasons)}`, {
      reason: 'refused_writes',
      keys: refused.map(({ key }) => key),
    })
  }
}

/** The server will not take this group in any batch, so pushing again is of no use. */
class RefusedWrite extends RepobaseError {
  readonly advice: string

  constructor(group: Group, { message }: Refusal) {
    const keys = firstFew(group.map(({ entry }) => entry.key))
    const isCircle = group.length > 1
    super('network', `${keys}${isCircle ? ', which trade blobs, were' : ' was'} refused: ${message}`)
    const remedy = isCircle ? `fix them, or ${CIRCLE_ADVICE}` : `fix ${keys}, or undo its edit`
    this.advice = `the rest wait until you ${remedy}`
  }
}

/** Sends batches, each on condition that the server is still at the commit that it was last seen at. */
class Sender {
  readonly #repo: RepoBase
  readonly #network: Network
  readonly #remote: Remote
  readonly #validate: boolean
  readonly #batcher = new Batcher()
  #commit: CommitRef = { cid: '', rev: '' }
  #queue: Group[] = []
  /** How many writes the server still lacks. */
  #left = 0
  #limits = new Headers()

  constructor(repo: RepoBase, remote: Remote, validate = true) {
    this.#repo = repo
    this.#validate = validate
    this.#network = remote.network
    this.#remote = remote
  }

  /** Compares edits with the server's verified repo, which also shows the blobs that they would drop. */
  async survey(edits: readonly PendingEdit[]): Promise<PushPlan> {
    const source = await this.#remote.download(true)
    const [hidden] = (await source.gaps()).filter((gap) => !('key' in gap))
    if (hidden) {
      const message = `${source.name} is damaged, and hides ${describeGap(hidden)}, so no write to it is safe`
      throw new RepobaseError('damaged', message)
    }
    this.#commit = { cid: source.commit.cid, rev: source.head.rev ?? '' }
    return planPush(edits, source, this.#validate)
  }

  async send(plan: PushPlan, session: Session | undefined): Promise<void> {
    const total = plan.writes.length
    await this.#adopt(plan)
    try {
      for (let failures = 0; session && this.#queue.length > 0;) {
        const left = this.#left
        this.#network.options.onProgress?.(`Pushing: ${grouped(total - left)} of ${grouped(total)}`)
        try {
          await this.#sendBatch(session)
        } catch (error) {
          if (!(error instanceof LostAnswer)) throw error
          await this.#findOut()
          if (this.#left === left) await this.#network.backOff(error, ++failures)
        }
        if (this.#left < left) failures = 0
      }
    } catch (error) {
      if (!(error instanceof RepobaseError)) throw error
      const rest = error instanceof RefusedWrite ? error.advice : 'another push sends the rest'
      const progress = `${grouped(total - this.#left)} of ${counted(total, 'write')} went through; ${rest}`
      throw error.reworded(`${error.message}\n${progress}`)
    }
  }

  async #adopt({ done, groups, writes, conflicts, refused }: PushPlan): Promise<void> {
    if (done.length > 0) {
      await settle(this.#repo, done, { did: this.#remote.account.did, rev: this.#commit.rev })
    }
    this.#queue = [...groups]
    this.#left = writes.length + conflicts.length + refused.length
  }

  /** After a lost answer or another writer's commit: learns what the server holds, before sending more. */
  async #findOut(): Promise<void> {
    if ((await this.#remote.latestCommit())?.cid === this.#commit.cid) return
    const plan = await this.survey(this.#queue.flat())
    await this.#adopt(plan)
    checkPlan(plan)
  }

  async #sendBatch(session: Session): Promise<void> {
    const { did } = this.#remote.account
    const batch = this.#batcher.next(this.#queue)
    // A refused batch costs its points too.
    if (Number(this.#limits.get('ratelimit-remaining') ?? Infinity) < batch.points) {
      await this.#network.waitForReset(this.#limits)
    }
    this.#limits = new Headers()

    const answer = await session
      .post('repo.applyWrites', bodyOf(batch, did, this.#commit.cid, this.#validate))
      .catch((error: unknown) => this.#onRefusal(error, batch))
    if (!answer) return
    const { commit, results } = parseBody(answer.body)
    const next = commitRefIn(commit)
    if (!next) throw new LostAnswer('the server did not say which commit it made')
    const altered = [results]
      .flat()
      .some((result, at) => isObject(result) && result.cid && result.cid !== batch.edits[at]?.cid)
    await settle(this.#repo, batch.edits, {
      did,
      rev: next.rev,
      previous: altered ? undefined : this.#commit.rev,
    })
    this.#queue.splice(0, batch.groups.length)
    this.#left -= batch.edits.length
    this.#commit = next
    this.#limits = answer.headers
  }

  /** Returns if a smaller batch may get through. */
  #onRefusal(error: unknown, batch: WriteBatch): undefined {
    if (
      !(error instanceof Refusal) ||
      (error.status !== 400 && error.status !== 413) ||
      /Token$/.test(error.xrpcName)
    ) {
      throw error
    }
    if (error.xrpcName === 'InvalidSwap') {
      throw new LostAnswer('the repo changed on the server during the push')
    }
    if (batch.groups.length === 1) throw new RefusedWrite(batch.edits, error)
    if (error.status === 413) this.#batcher.tooLarge(batch)
    else this.#batcher.refused(batch)
  }
}
