import { RepobaseError } from '../../base/errors.js'
import { counted, firstFew, grouped } from '../../base/wording.js'
import type { Counts } from '../../repo/change.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { settle } from '../../repo/upstream/settle.js'
import { saveBlobs } from '../blobs/save.js'
import { LostAnswer, parseBody, Refusal } from '../http.js'
import { type CommitRef, commitRefIn, type Remote } from '../remote.js'
import { BatchBlobs } from './batch-blobs.js'
import { Batcher, bodyOf, type Group, type WriteBatch } from './batches.js'
import type { PlanOptions } from './plan.js'
import { CIRCLE_ADVICE } from './refusals.js'
import { checkPlan, settleFound, storePull, type Survey, survey } from './survey.js'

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
export class Sender {
  /** The writes that the server is known to have taken. */
  readonly sent: Counts = { created: 0, updated: 0, deleted: 0 }
  readonly #repo: RepoBase
  readonly #remote: Remote
  readonly #options: PlanOptions
  readonly #blobs: BatchBlobs
  readonly #batcher = new Batcher()
  #commit: CommitRef
  #queue: Group[]
  #limits = new Headers()

  constructor(repo: RepoBase, remote: Remote, { plan, commit }: Survey, options: PlanOptions) {
    this.#repo = repo
    this.#remote = remote
    this.#options = options
    this.#blobs = new BatchBlobs(repo, remote)
    this.#blobs.expect(plan.uploadedBlobs)
    this.#commit = commit
    this.#queue = [...plan.groups]
  }

  get #done(): number {
    return this.sent.created + this.sent.updated + this.sent.deleted
  }

  async send(): Promise<void> {
    const total = this.#queue.flat().length
    try {
      await this.#sendAll(total)
    } catch (error) {
      if (!(error instanceof RepobaseError)) throw error
      const rest = error instanceof RefusedWrite ? error.advice : 'another push sends the rest'
      const progress = `${grouped(this.#done)} of ${counted(total, 'write')} went through; ${rest}`
      throw error.reworded(`${error.message}\n${progress}`)
    }
  }

  async #sendAll(total: number): Promise<void> {
    const { network } = this.#remote
    for (let failures = 0; this.#queue.length > 0;) {
      const done = this.#done
      network.options.onProgress?.(`Pushing: ${grouped(done)} of ${grouped(total)}`)
      try {
        await this.#sendBatch()
      } catch (error) {
        if (!(error instanceof LostAnswer)) throw error
        await this.#findOut()
        if (this.#done === done) await network.backOff(error, ++failures)
      }
      if (this.#done > done) failures = 0
    }
  }

  /** After a lost answer or another writer's commit: learns what the server holds, before sending more. */
  async #findOut(): Promise<void> {
    if ((await this.#remote.latestCommit())?.cid === this.#commit.cid) return
    const found = await survey(this.#repo, this.#remote, this.#queue.flat(), this.#options)
    try {
      this.#count(found.plan.done)
      checkPlan(found.plan)
      await storePull(this.#repo, this.#remote, found.download)
    } finally {
      found.download?.close()
      await settleFound(this.#repo, this.#remote, found)
    }
    await saveBlobs(this.#repo, this.#remote, found.plan.savedBlobs)
    this.#blobs.expect(found.plan.uploadedBlobs)
    this.#commit = found.commit
    this.#queue = found.plan.groups
  }

  async #sendBatch(): Promise<void> {
    const { account, network } = this.#remote
    const batch = this.#batcher.next(this.#queue)
    // A refused batch costs its points too.
    const points = Number(this.#limits.get('ratelimit-remaining') ?? Infinity)
    if (points < batch.points) await network.waitForReset(this.#limits)
    this.#limits = new Headers()

    await this.#blobs.uploadFor(batch.edits)
    const session = await this.#remote.logIn()
    const answer = await session
      .post('repo.applyWrites', bodyOf(batch, account.did, this.#commit.cid, this.#options.validate))
      .catch((error: unknown) => this.#onRefusal(error, batch))
    if (!answer) return
    const commit = commitRefIn(parseBody(answer.body).commit)
    if (!commit) throw new LostAnswer('the server did not say which commit it made')
    await settle(this.#repo, batch.edits, account.did, commit.rev)
    this.#count(batch.edits)
    this.#queue.splice(0, batch.groups.length)
    this.#commit = commit
    this.#limits = answer.headers
  }

  #count(edits: Group): void {
    for (const { action } of edits) this.sent[`${action}d`]++
  }

  /** Returns if a smaller batch, or the same after an upload, may get through. */
  async #onRefusal(error: unknown, batch: WriteBatch): Promise<undefined> {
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
    if (error.xrpcName === 'BlobNotFound' && (await this.#blobs.reconsider(batch.edits))) return
    if (batch.groups.length === 1) throw new RefusedWrite(batch.edits, error)
    if (error.status === 413) this.#batcher.tooLarge(batch)
    else this.#batcher.refused(batch)
  }
}
