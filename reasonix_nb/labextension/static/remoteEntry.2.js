// The browser half of the bridge; hosts/bridge.py and hosts/live.py are the other.
// It is its own module-federation container, so there is no build step.
// Browsers cache this file for good: after a release, a change needs a new number in its name.
(() => {
  const PROTOCOL = 2;
  const ANSWER = 'application/vnd.reasonix-nb.click+json';
  const LONGEST_PART = 1000000;
  const LONGEST_TEXT = 200000;
  const QUIET_MILLISECONDS = 300;

  let scope;
  const shared = async name => (await Object.values(scope[name])[0].get())();

  (window._JUPYTERLAB ||= {})['reasonix-nb'] = {
    init(shareScope) {
      scope = shareScope;
    },
    async get() {
      const [{ INotebookTracker }, { KernelMessage }, { PageConfig }] = await Promise.all(
        ['notebook', 'services', 'coreutils'].map(name => shared(`@jupyterlab/${name}`))
      );
      const pages = new WeakMap();
      const attach = panel => {
        // A second view of one document shares its context, and so its page.
        if (!pages.has(panel.context)) {
          pages.set(panel.context, new Page(panel.context, KernelMessage, PageConfig));
        }
        pages.get(panel.context).addView(panel);
      };
      const plugin = {
        id: 'reasonix-nb:bridge',
        autoStart: true,
        requires: [INotebookTracker],
        activate(app, tracker) {
          tracker.forEach(attach);
          tracker.widgetAdded.connect((_, panel) => attach(panel));
          const press = button => {
            // A view of one output, dragged out of its notebook, knows that notebook's path.
            const holder = [...app.shell.widgets('main')].find(each => each.node.contains(button));
            const panel = tracker.find(
              each => each.node.contains(button) || each.context.path === holder?.content?.path
            );
            if (panel) pages.get(panel.context).press(button);
          };
          document.addEventListener('click', ({ target }) => {
            if (target.matches?.('.reasonix-button')) press(target);
          });
          document.addEventListener('keydown', ({ target, key, isComposing }) => {
            if (key !== 'Enter' || isComposing || !target.matches?.('.reasonix-form input')) return;
            target.closest('.reasonix-form').querySelector('.reasonix-button')?.click();
          });
        }
      };
      return () => ({ __esModule: true, default: plugin });
    }
  };

  class Conflict extends Error {}

  /** One open document: stamps its requests, and answers the kernel's calls. */
  class Page {
    constructor(context, KernelMessage, PageConfig) {
      this.context = context;
      this.KernelMessage = KernelMessage;
      this.root = PageConfig.getOption('serverRoot');
      this.id = Math.random().toString(36).slice(2);
      this.born = performance.now();
      this.views = [];
      this.cells = new Cells(this);
      this.running = new Map();
      this.calls = Promise.resolve();
      this.answers = new Map();
      context.ready.then(() => this.collectAnswers());
      context.fileChanged.connect(() => this.collectAnswers());
      context.model.contentChanged.connect(() => this.reportChanges());
      const session = context.sessionContext;
      session.kernelChanged.connect(() => this.stampRequests());
      this.stampRequests();
      // The raw signal, not a Comm object, so that the bridge survives a reload.
      session.iopubMessage.connect((_, message) => this.receive(message));
    }

    get kernel() {
      return this.context.sessionContext.session?.kernel;
    }

    get notebook() {
      return this.views.find(view => !view.isDisposed).content;
    }

    addView(panel) {
      this.views.push(panel);
    }

    /** Anyone can write a button, so it travels as data, and the kernel checks its ticket. */
    async act(button, text = '') {
      let answer;
      const content = { code: '%reasonix --action', store_history: false, stop_on_error: false };
      const future = this.kernel?.requestExecute(content, true, { reasonix_action: { button, text } });
      if (future) future.onIOPub = ({ content }) => (answer = content.data?.[ANSWER] ?? answer);
      const reply = await future?.done.catch(() => {});
      if (reply?.content.status.startsWith('abort')) {
        return { aborted: true, refused: 'A cell failed just then, so this was not done. Try again.' };
      }
      return answer ?? { refused: 'Reasonix is not loaded in this kernel. Run its cells again.' };
    }

    async press(button) {
      if (button.value === 'stop') return this.kernel?.interrupt();
      if (button.disabled) return;
      const text = button.closest('.reasonix-form')?.querySelector('input, textarea')?.value;
      const redraw = this.redrawer(button);
      const label = button.textContent;
      Object.assign(button, { disabled: true, textContent: `${label}…` });
      const answer = await this.act(button.value, text);
      Object.assign(button, { disabled: false, textContent: label });
      if (answer.bundle) redraw(answer.bundle);
      else refuse(button, answer.refused);
    }

    watch({ button }) {
      this.watcher = button;
      this.reportChanges();
    }

    /** Presses `watcher` once the cells have changed or run, so that the panel stays true. */
    reportChanges() {
      clearTimeout(this.timer);
      if (!this.watcher || this.reporting) return;
      this.timer = setTimeout(async () => {
        const cells = this.context.model?.sharedModel.cells ?? [];
        const state = JSON.stringify(
          cells.map(cell => [cell.getSource(), cell.execution_count, cell.getMetadata('tags')])
        );
        if (state === this.reported) return;
        Object.assign(this, { reported: state, reporting: true });
        const { aborted, refused } = await this.act(this.watcher);
        if (aborted) this.reported = null;
        else if (refused) this.watcher = null;
        this.reporting = false;
        this.reportChanges();
      }, QUIET_MILLISECONDS);
    }

    /** Running a cell clears its outputs first, so the answers that they carry are kept here. */
    collectAnswers() {
      for (const cell of this.context.model.sharedModel.cells) {
        if (cell.cell_type !== 'code' || !cell.getSource().includes('reasonix')) continue;
        const carried = cell.getOutputs().flatMap(output => output.metadata?.reasonix_nb ?? []);
        if (carried.length) this.answers.set(cell.getId(), carried);
      }
    }

    /** Replaces the output that holds `node`, in the model, so that it is saved as it looks. */
    redrawer(node) {
      const cells = this.views.flatMap(view => (view.isDisposed ? [] : view.content.widgets));
      const area = cells.find(cell => cell.node.contains(node))?.outputArea;
      // The panel's widgets are redrawn by the kernel.
      if (!area || node.closest('.jupyter-widgets')) return () => {};
      const index = area.widgets.findIndex(output => output.node.contains(node));
      const ticket = node.value.split(' ')[0];
      return data => {
        const output = index < area.model.length && area.model.get(index);
        if (output && `${output.data['text/html']}`.includes(ticket)) {
          area.model.set(index, { output_type: 'display_data', data, metadata: output.metadata });
        }
      };
    }

    /** Each request says where it comes from, so the kernel never has to probe for us. */
    stampRequests() {
      const kernel = this.kernel;
      if (!kernel || kernel.reasonixStamped) return;
      kernel.reasonixStamped = true;
      kernel.registerCommTarget('reasonix-nb', () => {});
      const send = kernel.requestExecute.bind(kernel);
      kernel.requestExecute = (content, dispose, metadata) => {
        const reasonix_nb = this.stamp(metadata?.cellId, content.code);
        const future = send(content, dispose, { ...metadata, reasonix_nb });
        if (metadata?.cellId) this.track(metadata.cellId, future);
        return future;
      };
    }

    stamp(cell, code = '') {
      const stamp = {
        protocol: PROTOCOL,
        page: this.id,
        root: this.root,
        path: this.context.localPath,
        writes: this.cells.writes,
        queued: this.running.size > 0,
        answers: this.answers.get(cell),
        cell
      };
      // Before format 4.5 the ids are not saved, so a prompt is known by its twins above it.
      const model = this.context.model.sharedModel;
      if (cell && model.nbformat_minor < 5 && code.includes('reasonix')) {
        const twins = model.cells.filter(each => each.getSource() === code);
        stamp.twin = `twin ${twins.findIndex(each => each.getId() === cell)}`;
      }
      return stamp;
    }

    track(id, future) {
      this.running.set(id, future);
      const forget = () => this.running.get(id) === future && this.running.delete(id);
      future.done.then(forget, forget);
    }

    receive(message) {
      const call = message.header.msg_type === 'comm_msg' && message.content.data?.reasonix_nb;
      if (!call || !this.isAddressed(call, message)) return;
      this.calls = this.calls.then(async () => {
        const reply = {};
        try {
          await this.context.ready;
          reply.result = this.carryOut(call.op, JSON.parse(call.args)) ?? null;
        } catch (error) {
          Object.assign(reply, error instanceof Conflict ? { conflict: true } : { error: `${error}` });
        }
        if (call.via) this.send(reply, call, message);
      }).catch(console.error);
    }

    isAddressed(call, message) {
      // The panel acts in the page where it was clicked, which may be newer than the kernel knows.
      if (call.op === 'act') return message.parent_header.session === this.kernel.clientId;
      return call.page ? call.page === this.id : this.isReloadOf(JSON.parse(call.args));
    }

    isReloadOf({ path, within }) {
      return path === this.context.localPath && performance.now() - this.born < within * 1000;
    }

    carryOut(op, args) {
      switch (op) {
        case 'ping': return true;
        case 'hello': return { page: this.id };
        case 'list': return this.cells.list(args.version);
        case 'full': return args.ids.map(id => this.cells.widget(id).model.sharedModel.toJSON());
        case 'write': return this.cells.write(args);
        case 'begin': return this.begin(args);
        case 'end': return this.end(args);
        case 'keep_count': return this.keepCount(args);
        case 'act': return void this.act(args.button);
        case 'watch': return this.watch(args);
        default: throw Error(`unknown call ${op}`);
      }
    }

    /** In parts, as the server closes the socket on a large message; in ASCII, to split anywhere. */
    send(reply, { n, via }, message) {
      const escaped = unit => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
      const json = JSON.stringify(reply).replace(/[^\0-~]/g, escaped);
      for (let start = 0; start < json.length; start += LONGEST_PART) {
        const end = start + LONGEST_PART;
        const data = { n, part: json.slice(start, end), last: end >= json.length };
        if (via === 'stdin') {
          this.kernel.sendInputReply({ status: 'ok', value: JSON.stringify(data) }, message.header);
          continue;
        }
        const content = { comm_id: message.content.comm_id, data };
        const options = { channel: 'shell', msgType: 'comm_msg', session: this.kernel.clientId, content };
        // The kernel takes this off the stream itself, and will never report it done.
        this.kernel.sendShellMessage(this.KernelMessage.createMessage(options), false, true).dispose();
      }
    }

    /** Give a cell a real future, under whose header the kernel then publishes its outputs. */
    begin({ id }) {
      const widget = this.cells.widget(id);
      const queued = this.running.get(id);
      if (queued && !queued.isDisposed) {
        widget.model.outputs.clear();
        return { header: queued.msg.header, queued: true };
      }
      widget.model.clearExecution();
      widget.model.trusted = true;
      if ('executionState' in widget.model) widget.model.executionState = 'running';
      else widget.setPrompt('*');
      const request = { code: '', silent: true, allow_stdin: true, stop_on_error: false };
      const future = this.kernel.requestExecute(request, false);
      future.done.catch(() => {});
      widget.outputArea.future = future;
      return { header: future.msg.header, queued: false };
    }

    end({ id, count, queued }) {
      if (queued) return;
      const { model } = this.cells.widget(id);
      model.executionCount = count;
      if ('executionState' in model) model.executionState = 'idle';
    }

    /** The kernel's reply gives the prompt cell the count of the last cell that it ran. */
    keepCount({ id, count }) {
      const { model } = this.cells.widget(id);
      this.running.get(id)?.done.then(() => setTimeout(() => (model.executionCount = count)));
    }
  }

  /** Reads and edits one document's cells. */
  class Cells {
    constructor(page) {
      this.page = page;
      this.writes = 0;
      this.listings = 0;
      this.order = '';
      this.watched = new WeakSet();
      this.unchanged = new WeakSet();
    }

    get model() {
      return this.page.context.model.sharedModel;
    }

    ids() {
      return this.model.cells.map(cell => cell.getId());
    }

    widget(id) {
      const index = this.ids().indexOf(id);
      if (index < 0) throw Error('that cell has been deleted');
      return this.page.notebook.widgets[index];
    }

    /** Only what changed since the listing that the kernel holds. */
    list(version) {
      const afresh = version !== `${this.page.id} ${this.listings}`;
      const changed = this.model.cells.filter(cell => afresh || !this.unchanged.has(cell));
      for (const cell of changed) {
        if (!this.watched.has(cell)) cell.changed.connect(() => this.unchanged.delete(cell));
        this.watched.add(cell);
        this.unchanged.add(cell);
      }
      const ids = this.ids();
      const order = afresh || this.order !== ids.join() ? ids : undefined;
      this.order = ids.join();
      return { version: `${this.page.id} ${++this.listings}`, order, changed: changed.map(lean) };
    }

    /** All or nothing: every expectation is checked before the first change. */
    write({ page, was, expect, cells, order, moved, version }) {
      const { model } = this;
      const byId = new Map(model.cells.map(cell => [cell.getId(), cell]));
      const holds = ([id, source]) => byId.get(id)?.getSource() === source;
      if (page !== this.page.id || was.join() !== this.ids().join()) throw new Conflict();
      if (!Object.entries(expect).every(holds)) throw new Conflict();

      const wanted = new Set(order);
      const outputsOnly = new Set(cells.filter(({ id, source }) => expect[id] === source).map(({ id }) => id));
      const lock = id => byId.get(id).getMetadata(wanted.has(id) ? 'editable' : 'deletable');
      if (Object.keys(expect).some(id => !outputsOnly.has(id) && lock(id) === false)) {
        throw Error('the edit touches a cell that is locked');
      }

      model.undoManager.stopCapturing();
      const arriving = new Map();
      for (const data of cells) {
        if (byId.has(data.id)) this.update(data);
        else arriving.set(data.id, fresh(data));
      }
      for (const id of moved) arriving.set(id, byId.get(id).toJSON());
      // Later cells first, so that the earlier positions hold.
      for (let index = was.length - 1; index >= 0; index--) {
        if (!wanted.has(was[index]) || arriving.has(was[index])) model.deleteCell(index);
      }
      order.forEach((id, index) => arriving.has(id) && model.insertCell(index, arriving.get(id)));
      model.undoManager.stopCapturing();
      return { ...this.list(version), writes: ++this.writes };
    }

    update(data) {
      const { model } = this.widget(data.id);
      if (model.sharedModel.getSource() !== data.source) {
        model.sharedModel.undoManager?.stopCapturing();
        model.sharedModel.setSource(data.source);
      }
      if (data.outputs) {
        model.trusted = data.metadata?.trusted ?? model.trusted;
        model.outputs.fromJSON(data.outputs);
        model.executionCount = data.execution_count;
      }
    }
  }

  function refuse(button, reason) {
    const after = button.closest('.reasonix-form') ?? button;
    if (!after.nextElementSibling?.matches('[role=alert]')) {
      after.insertAdjacentHTML('afterend', '<div role="alert" style="white-space:normal"></div>');
    }
    after.nextElementSibling.textContent = reason;
  }

  function fresh(data) {
    const trusted = data.cell_type === 'code' && !data.outputs?.length;
    return { ...data, metadata: { ...(trusted && { trusted }), ...data.metadata } };
  }

  /** A cell without what the model is never shown: images, metadata but for tags, the middle of huge texts. */
  function lean(cell) {
    const data = { id: cell.getId(), cell_type: cell.cell_type, source: cell.getSource() };
    if (cell.cell_type !== 'code') return data;
    const tags = cell.getMetadata('tags');
    if (tags?.length) data.metadata = { tags };
    return { ...data, execution_count: cell.execution_count, outputs: cell.getOutputs().map(leanOutput) };
  }

  function leanOutput(output) {
    if (output.output_type === 'stream') return { ...output, text: clipped(output.text) };
    if (!output.data) return output;
    const entries = Object.entries(output.data);
    const data = entries.map(([mime, value]) => [mime, mime.startsWith('text/') ? clipped(value) : '']);
    return { output_type: output.output_type, data: Object.fromEntries(data) };
  }

  function clipped(value) {
    const text = Array.isArray(value) ? value.join('') : `${value}`;
    const half = LONGEST_TEXT / 2;
    if (text.length <= LONGEST_TEXT) return text;
    return `${text.slice(0, half)}\n[${text.length - LONGEST_TEXT} characters left out]\n${text.slice(-half)}`;
  }
})();
