// Every word that the widget says, in English and in Chinese.

const PHRASES = {
  title: ["Ask this site", "网站助手"],
  greeting: [
    "Hello! I answer from this site’s pages and tools, and show my sources.",
    "你好！我会根据本站的内容和工具回答问题，并附上来源。",
  ],
  open: ["Open the assistant", "打开助手"],
  close: ["Close", "关闭"],
  reset: ["New conversation", "新对话"],
  conversation: ["Conversation", "对话"],
  question: ["Your question", "你的问题"],
  placeholder: ["Ask a question…", "输入你的问题…"],
  send: ["Send", "发送"],
  stop: ["Stop", "停止"],
  retry: ["Try again", "重试"],
  copy: ["Copy answer", "复制回答"],
  copyCode: ["Copy code", "复制代码"],
  copied: ["Copied", "已复制"],
  sources: ["Sources", "来源"],

  working: ["Looking for an answer…", "正在查找答案…"],
  writing: ["Writing the answer…", "正在整理回答…"],
  sending: ["Sending your choice…", "正在提交你的选择…"],
  queue: ["You are number {} in line…", "排队中，你是第 {} 位…"],
  searched: ["Searched the site for “{}”", "已搜索本站：“{}”"],
  toolFailed: [" (failed)", "（未成功）"],

  quoted: ["Quoted word for word", "原文摘录"],
  quotedTool: ["Quoted from the tool", "工具返回的原文"],
  pinned: ["Answer from the site’s owner", "站长的回答"],
  incomplete: ["This answer is incomplete.", "这条回答不完整。"],
  ungrounded: [
    "A number or link here is not in the sources. Please check it.",
    "回答中有数字或链接未见于来源，请核实。",
  ],

  helpful: ["Helpful", "有帮助"],
  unhelpful: ["Not helpful", "没有帮助"],
  comment: ["Add a comment (optional)", "补充意见（选填）"],
  sendComment: ["Send comment", "提交意见"],
  thanks: ["Thank you for your feedback.", "感谢你的反馈。"],
  unsent: ["Your feedback was not sent. Please try again.", "反馈未能提交，请重试。"],

  approve: ["Confirm", "确认"],
  refuse: ["Don’t do it", "不执行"],
  approved: ["You confirmed this.", "你已确认。"],
  refused: ["You declined this.", "你已拒绝。"],
  handover: ["Talk to a person", "转人工"],

  stopped: ["You stopped this answer.", "你已停止这条回答。"],
  cut: ["The answer was cut off before it finished.", "连接中断，回答没有完成。"],
  unreachable: [
    "The assistant cannot be reached from this page. Please try again later.",
    "暂时无法从此页面连接助手，请稍后再试。",
  ],
  unknown: [
    "The outcome did not arrive. Trying again is safe: nothing runs twice.",
    "没有收到结果。可以放心重试，操作不会重复执行。",
  ],
  failed: ["Something went wrong. Please try again.", "出了点问题，请重试。"],
  changed: [
    "Your sign-in has ended or changed. Please ask again.",
    "登录已失效或已切换，请重新提问。",
  ],
  gone: ["This action is no longer waiting. Please ask again.", "该操作已失效，请重新提问。"],
  401: ["Your sign-in has expired. Please sign in again.", "登录已过期，请重新登录。"],
  403: ["The assistant is not enabled for this site.", "助手尚未对此网站开放。"],
  413: ["That question is too long. Please shorten it.", "问题太长了，请缩短后再试。"],
  429: ["You have reached the question limit. Try again {}.", "提问次数已达上限，请{}再试。"],
  later: ["later", "稍后"],
};

/** @type {Map<string, string[]>} Other tools go by their own names. */
const TOOL_NAMES = new Map([
  ["calculator", ["Calculator", "计算器"]],
  ["convert_units", ["Unit conversion", "单位换算"]],
  ["current_time", ["Date and time", "日期和时间"]],
  ["latest_posts", ["Latest posts", "最新文章"]],
]);
const COLUMN = LANGUAGE === "zh" ? 1 : 0;

/**
 * @param {keyof typeof PHRASES} phrase
 * @param {unknown} [value] Takes the place of `{}`.
 */
const say = (phrase, value) => PHRASES[phrase][COLUMN].replace("{}", () => String(value));

/** @param {string} name */
const spaced = (name) => name.replace(/[_-]+/g, " ");

/** @param {string} name */
const toolName = (name) =>
  TOOL_NAMES.get(name)?.[COLUMN] ?? spaced(name).replace(/^./, (first) => first.toUpperCase());

/** @param {unknown} value */
const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** @param {number} seconds */
function inTime(seconds) {
  if (!(seconds > 0)) return say("later");
  const words = new Intl.RelativeTimeFormat(LANGUAGE);
  if (seconds < 120) return words.format(seconds, "second");
  if (seconds < 7200) return words.format(Math.ceil(seconds / 60), "minute");
  return words.format(Math.ceil(seconds / 3600), "hour");
}

/**
 * Whether the text is in the visitor's language.
 * @param {string} text
 */
const inLanguage = (text) => /\p{Script=Han}/u.test(text) === (LANGUAGE === "zh");
