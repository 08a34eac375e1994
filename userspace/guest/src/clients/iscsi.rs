// SPDX-License-Identifier: GPL-2.0-only

//! The part of iscsid that logs in and out. The kernel's transport does the rest.

use crate::executor::{self, File, files, trace};
use crate::harness::check::Failure;
use crate::harness::check::{expect_eq, refusal_if};
use crate::harness::wait;
use crate::sys::{self, Errno};
use anyhow::{Context, Result, ensure};
use rdmatest_ops::uapi::iscsi_if::*;
use rdmatest_ops::uapi::net::{NLM_F_REQUEST, SOCKADDR, nlmsghdr, socket_address};
use rdmatest_ops::{Be32, Data, Kind, Op, Record, Via};
use std::cell::RefCell;
use std::fmt::Display;
use std::net::SocketAddr;

/// Where an answer starts in a message, and where what follows the `iscsi_uevent` does.
const ANSWER_AT: usize = nlmsghdr::LEN + iscsi_uevent::LEN + ARGUMENTS_LEN;
const PAYLOAD_AT: usize = ANSWER_AT + ANSWER_LEN;

pub const INITIATOR: &str = "iqn.2020-01.invalid.rdmatest:client";

const SEGMENT_LEN: u32 = 8192;
const FIRST_BURST: u32 = 65536;
const MAX_BURST: u32 = 262_144;

pub struct Daemon {
    socket: File,
    transport_handle: u64,
    /// The PDUs that have come while an answer was awaited.
    pdus: RefCell<Vec<Vec<u8>>>,
}

/// The numbers that end the names in a class of sysfs, such as 3 for `session3`.
fn numbers_in(class: &str) -> Vec<u32> {
    let names = sys::list(format!("/sys/class/{class}")).unwrap_or_default();
    let number = |name: &String| {
        name.trim_start_matches(|c: char| !c.is_ascii_digit())
            .parse()
            .ok()
    };
    names.iter().filter_map(number).collect()
}

impl Daemon {
    pub fn open(transport: &str) -> Result<Self> {
        Ok(Self {
            socket: File::subscribe(libc::NETLINK_ISCSI, ISCSI_NL_GRP_ISCSID)
                .context("open NETLINK_ISCSI")?,
            transport_handle: sys::read_text(format!(
                "/sys/class/iscsi_transport/{transport}/handle"
            ))?
            .parse()?,
            pdus: RefCell::default(),
        })
    }

    pub fn sessions() -> Vec<u32> {
        numbers_in("iscsi_session")
    }

    /// Takes one message, and returns it unless it is an event.
    fn receive(&self) -> Result<Option<Vec<u8>>> {
        if !self.socket.is_readable_within(wait::timeout())? {
            return Err(wait::timed_out("a message of the iSCSI transport"));
        }
        let message = trace::without(|| self.socket.receive("iscsi_uevent", Kind::Plain, 4096, 0))?;
        ensure!(message.len() >= PAYLOAD_AT, "a short iscsi_uevent");
        if iscsi_uevent::parse(&message[nlmsghdr::LEN..]).r#type == ISCSI_KEVENT_RECV_PDU {
            self.pdus.borrow_mut().push(message[PAYLOAD_AT..].into());
        }
        Ok((nlmsghdr::parse(&message).nlmsg_type != 0).then_some(message))
    }

    fn request<Answer: Record>(
        &self,
        r#type: u32,
        arguments: impl Record,
        payload: Data,
    ) -> Result<Answer> {
        let name = iscsi_uevent_e.name(r#type.into()).unwrap_or_default();
        let header = nlmsghdr {
            nlmsg_len: (PAYLOAD_AT + payload.len()) as u32,
            nlmsg_type: r#type as u16,
            nlmsg_flags: NLM_F_REQUEST,
            ..Record::ZERO
        };
        let event = iscsi_uevent {
            r#type,
            iferror: 0,
            transport_handle: self.transport_handle,
        };
        let packet = Data::of(header)
            .and(event)
            .and(arguments)
            .resized(PAYLOAD_AT)
            .chain(payload);
        executor::step(Op::Send {
            fd: self.socket.fd(),
            name,
            packet,
            via: Via::Udp,
        })
        .result
        .context(name)?;
        let answer = loop {
            if let Some(answer) = self.receive()? {
                break answer;
            }
        };
        match iscsi_uevent::parse(&answer[nlmsghdr::LEN..]) {
            iscsi_uevent {
                r#type: ISCSI_KEVENT_IF_ERROR,
                iferror,
                ..
            } => Err(refusal(name, -iferror)),
            _ => Ok(Answer::parse(&answer[ANSWER_AT..])),
        }
    }

    /// A request whose answer is a `retcode`.
    fn command(&self, r#type: u32, arguments: impl Record, payload: Data) -> Result<i32> {
        match self.request(r#type, arguments, payload)? {
            retcode @ ..0 => Err(refusal(
                iscsi_uevent_e.name(r#type.into()).unwrap_or_default(),
                -retcode,
            )),
            retcode => Ok(retcode),
        }
    }

    /// Returns the handle of an endpoint that is connected to `portal`.
    fn dial(&self, portal: SocketAddr) -> Result<u64> {
        let address = Data::from_bytes("", SOCKADDR, socket_address(portal));
        let ep_handle = self.request(
            ISCSI_UEVENT_TRANSPORT_EP_CONNECT,
            msg_transport_connect { non_blocking: 1 },
            address,
        )?;
        wait::until("the iSCSI endpoint to connect", || {
            let poll = msg_transport_poll {
                ep_handle,
                timeout_ms: 100,
            };
            Ok(
                (self.command(ISCSI_UEVENT_TRANSPORT_EP_POLL, poll, Data::default())? > 0)
                    .then_some(ep_handle),
            )
        })
    }

    /// Makes a session with the `target` behind a `portal`, and scans it for disks.
    pub fn connect(
        &self,
        portal: SocketAddr,
        target: &str,
        has_unsolicited_data: bool,
    ) -> Result<()> {
        let ep_handle = self.dial(portal)?;
        let bound = msg_create_bound_session {
            ep_handle,
            initial_cmdsn: 0,
            cmds_max: 16,
            queue_depth: 8,
        };
        let [sid, host_no]: [u32; 2] =
            self.request(ISCSI_UEVENT_CREATE_BOUND_SESSION, bound, Data::default())?;
        self.request::<()>(
            ISCSI_UEVENT_CREATE_CONN,
            msg_create_conn { sid, cid: 0 },
            Data::default(),
        )?;
        self.log_in(sid, ep_handle, target, has_unsolicited_data)?;
        files::request(format!("/sys/class/scsi_host/host{host_no}/scan"), "- - -").context("scan")
    }

    /// Gives a session that has failed a new connection.
    pub fn reconnect(
        &self,
        sid: u32,
        portal: SocketAddr,
        target: &str,
        has_unsolicited_data: bool,
    ) -> Result<()> {
        self.stop(sid, STOP_CONN_RECOVER)?;
        self.log_in(sid, self.dial(portal)?, target, has_unsolicited_data)
    }

    fn log_in(
        &self,
        sid: u32,
        transport_eph: u64,
        target: &str,
        has_unsolicited_data: bool,
    ) -> Result<()> {
        self.command(
            ISCSI_UEVENT_BIND_CONN,
            msg_bind_conn {
                sid,
                cid: 0,
                transport_eph,
                is_leading: 1,
            },
            Data::default(),
        )?;
        let mut keys = login_keys(target, has_unsolicited_data);
        let mut exp_statsn = 0;
        // A target that has keys of its own to offer stays in its stage for one more exchange.
        loop {
            let response = self.exchange(sid, exp_statsn, &std::mem::take(&mut keys))?;
            refusal_if(
                true,
                expect_eq("status class of the login", response.status_class, 0),
            )?;
            exp_statsn = response.statsn.0.wrapping_add(1);
            if response.flags & ISCSI_FLAG_LOGIN_TRANSIT != 0 {
                break;
            }
        }
        let settled: [(u32, &dyn Display); 9] = [
            (ISCSI_PARAM_MAX_XMIT_DLENGTH, &SEGMENT_LEN),
            (ISCSI_PARAM_INITIAL_R2T_EN, &u8::from(!has_unsolicited_data)),
            (ISCSI_PARAM_IMM_DATA_EN, &u8::from(has_unsolicited_data)),
            (ISCSI_PARAM_MAX_R2T, &1),
            (ISCSI_PARAM_FIRST_BURST, &FIRST_BURST),
            (ISCSI_PARAM_MAX_BURST, &MAX_BURST),
            (ISCSI_PARAM_EXP_STATSN, &exp_statsn),
            (ISCSI_PARAM_TARGET_NAME, &target),
            (ISCSI_PARAM_SESS_RECOVERY_TMO, &5),
        ];
        for (param, value) in settled {
            let text = Data::from_bytes("value", Kind::Text, format!("{value}\0"));
            self.request::<()>(
                ISCSI_UEVENT_SET_PARAM,
                msg_set_param {
                    sid,
                    cid: 0,
                    param,
                    len: text.len() as u32,
                },
                text,
            )?;
        }
        self.command(
            ISCSI_UEVENT_START_CONN,
            msg_create_conn { sid, cid: 0 },
            Data::default(),
        )
        .map(drop)
    }

    /// Sends a login request that asks for the full feature phase, and returns the response.
    fn exchange(&self, sid: u32, exp_statsn: u32, keys: &str) -> Result<iscsi_login_rsp> {
        let request = iscsi_login_req {
            opcode: ISCSI_OP_LOGIN | ISCSI_OP_IMMEDIATE,
            flags: ISCSI_FLAG_LOGIN_TRANSIT
                | ISCSI_FLAG_LOGIN_CURRENT_STAGE1
                | ISCSI_FLAG_LOGIN_NEXT_STAGE3,
            dlength: Be32(keys.len() as u32),
            isid: [0x80, 0, 0, 0, 0, 1],
            exp_statsn: Be32(exp_statsn),
            ..Record::ZERO
        };
        let sizes = msg_send_pdu {
            sid,
            cid: 0,
            hdr_size: iscsi_login_req::LEN as u32,
            data_size: keys.len() as u32,
        };
        self.command(
            ISCSI_UEVENT_SEND_PDU,
            sizes,
            Data::of(request).chain(Data::from_bytes("keys", Kind::Text, keys)),
        )?;
        while self.pdus.borrow().is_empty() {
            self.receive()?;
        }
        Ok(iscsi_login_rsp::parse(&self.pdus.borrow_mut().remove(0)))
    }

    fn stop(&self, sid: u32, flag: u32) -> Result<()> {
        self.hang_up()?;
        self.request(
            ISCSI_UEVENT_STOP_CONN,
            msg_stop_conn {
                sid,
                cid: 0,
                conn_handle: 0,
                flag,
            },
            Data::default(),
        )
    }

    fn hang_up(&self) -> Result<()> {
        for handle in numbers_in("iscsi_endpoint") {
            let endpoint = msg_transport_disconnect {
                ep_handle: handle.into(),
            };
            self.request::<()>(
                ISCSI_UEVENT_TRANSPORT_EP_DISCONNECT,
                endpoint,
                Data::default(),
            )?;
        }
        Ok(())
    }

    /// Ends every session and every endpoint, however far its login has come.
    pub fn disconnect(&self) -> Result<()> {
        for sid in Self::sessions() {
            let connection = msg_create_conn { sid, cid: 0 };
            // It may have none. If one stays, the session cannot be destroyed.
            let _ = self.stop(sid, STOP_CONN_TERM);
            let _ = self.request::<()>(ISCSI_UEVENT_DESTROY_CONN, connection, Data::default());
            self.request::<()>(ISCSI_UEVENT_DESTROY_SESSION, connection, Data::default())?;
        }
        self.hang_up()
    }
}

/// What the first login request offers, each key with a NUL after it.
fn login_keys(target: &str, has_unsolicited_data: bool) -> String {
    let [immediate_data, initial_r2t] = if has_unsolicited_data {
        ["Yes", "No"]
    } else {
        ["No", "Yes"]
    };
    let keys = format!(
        "InitiatorName={INITIATOR} TargetName={target} SessionType=Normal \
         HeaderDigest=None DataDigest=None RDMAExtensions=Yes ErrorRecoveryLevel=0 MaxConnections=1 \
         InitiatorRecvDataSegmentLength={SEGMENT_LEN} TargetRecvDataSegmentLength={SEGMENT_LEN} \
         ImmediateData={immediate_data} InitialR2T={initial_r2t} MaxOutstandingR2T=1 \
         FirstBurstLength={FIRST_BURST} MaxBurstLength={MAX_BURST} DefaultTime2Wait=0 DefaultTime2Retain=0 \
         DataPDUInOrder=Yes DataSequenceInOrder=Yes IFMarker=No OFMarker=No "
    );
    keys.replace(' ', "\0")
}

/// The kernel takes every request, and gives an error in its answer.
fn refusal(request: &str, errno: i32) -> anyhow::Error {
    let signature = format!("{request}: {}", Errno(errno));
    Failure {
        is_refusal: true,
        ..Failure::new(&signature, format!("expected success, got {signature}"))
    }
    .into()
}
