//! Sizes: what a lease has besides whole devices.

use std::ffi::c_char;

use super::memory::{Arena, number};
use crate::{Booked, Grant};

/// Some addresses of a named resource.
#[repr(C)]
pub struct gpudibs_resource {
    /// Its name in `config.toml`, such as "fpga".
    pub name: *const c_char,
    /// The addresses.
    pub addresses: *const *const c_char,
    /// How many `addresses` there are.
    pub address_count: usize,
}

/// A named resource as it was at one moment.
#[repr(C)]
pub struct gpudibs_resource_status {
    /// Its name in `config.toml`.
    pub name: *const c_char,
    /// All of its addresses.
    pub addresses: *const *const c_char,
    /// How many `addresses` there are.
    pub address_count: usize,
    /// The addresses that no lease holds.
    pub free: *const *const c_char,
    /// How many are `free`.
    pub free_count: usize,
}

/// Shares, host resources and named resources. Only what was asked for has a value.
#[repr(C)]
pub struct gpudibs_sizes {
    /// The share of each device in bytes, or -1. If the shares differ, it is the smallest.
    pub gpu_mem_bytes: i64,
    /// Thousandths of a CPU, or -1.
    pub millicpus: i64,
    /// Bytes of the host's memory, or -1.
    pub host_mem_bytes: i64,
    /// Bytes of disk, or -1.
    pub disk_bytes: i64,
    /// TCP ports.
    pub ports: *const u16,
    /// How many `ports` there are.
    pub port_count: usize,
    /// Named resources.
    pub resources: *const *const gpudibs_resource,
    /// How many `resources` there are.
    pub resource_count: usize,
}

fn resource((name, addresses): &(&String, &Vec<String>), arena: &mut Arena) -> gpudibs_resource {
    gpudibs_resource {
        name: arena.text(name),
        addresses: arena.texts(addresses),
        address_count: addresses.len(),
    }
}

pub(super) fn sizes(booked: &Booked, arena: &mut Arena) -> gpudibs_sizes {
    gpudibs_sizes {
        gpu_mem_bytes: number(booked.gpu_mem_bytes.iter().min().copied()),
        millicpus: number(booked.millicpus),
        host_mem_bytes: number(booked.host_mem_bytes),
        disk_bytes: number(booked.disk_bytes),
        ports: arena.keep(booked.ports.clone()),
        port_count: booked.ports.len(),
        resources: arena.records(&Vec::from_iter(&booked.resources), resource),
        resource_count: booked.resources.len(),
    }
}

pub(super) fn payload(grant: &Grant, arena: &mut Arena) -> gpudibs_sizes {
    let payload = Booked {
        gpu_mem_bytes: Vec::from_iter(grant.gpu_mem_bytes),
        millicpus: grant.millicpus,
        host_mem_bytes: grant.host_mem_bytes,
        disk_bytes: grant.disk_bytes,
        ports: grant.ports.clone(),
        resources: grant.resources.clone(),
    };
    sizes(&payload, arena)
}
